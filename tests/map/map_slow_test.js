import { assert, assertEquals, assertMatch } from "@std/assert";
import { awaitFile, fleetTest, ofType, until } from "../support/fleet.js";
import { McpHost } from "../support/mcp.js";
import { repository, sh } from "../support/git.js";
import { NO_POSTGRES, Postgres } from "../support/postgres.js";
import { NEEDS_TMUX, openTerminal } from "../support/terminal.js";

const lines = (fleet, file) => fleet.read(file)?.trim().split("\n") ?? [];
const results = (items) => ofType(items, "MapResult").map((it) => `${it.item} ${it.state}`).sort();
const itemMail = async (fleet) =>
  (await fleet.mail()).filter((it) => it.agent_instance_hierarchy.startsWith("cli/m/"));
const states = async (fleet) => (await itemMail(fleet)).map(({ state }) => state);
const TEXT = `text=$(sed 's/.*"text":"\\([^"]*\\)".*/\\1/')`;

/** The arguments of a map over these items, whose script has its message in `$text`. */
const map = (items, flags, script) => [
  ...["map", "m", "{}", ...items.flatMap((it) => ["--item", it]), ...flags],
  ...["--", "sh", "-c", `${TEXT}; ${script}`],
];

/** A test on SQLite, and on PostgreSQL. */
function onBoth(name, body) {
  fleetTest(name, body);
  fleetTest(`${name}, on PostgreSQL`, async (fleet) => {
    await using postgres = await Postgres.start();
    fleet.env.ROUSE_STORE = postgres.url(await postgres.database());
    await body(fleet);
  }, { ignore: NO_POSTGRES });
}

onBoth("items that wait cost no process, and go on with no command", async (fleet) => {
  await fleet.spawn("sum", "cat >>joined");
  const items = ["1", "2", "3", "4", "5"];
  const flags = ["--jobs", "2", "--then", "sum", "--schema", '{"type":"integer"}'];
  const args = map(items, flags, `echo $text >>began; ${awaitFile("go")}; echo $text`);
  const command = fleet.start(args);
  await until(() => lines(fleet, "began").length === 2);
  assertEquals(await states(fleet), ["in_turn", "in_turn", "scheduled", "scheduled", "scheduled"]);
  assertEquals(new Set(fleet.processes().flatMap((it) => it.ROUSE_TURN ?? [])).size, 2);
  command.kill();
  fleet.write("go");
  await fleet.quiet();

  assertEquals(results(await fleet.ok(args)), items.map((it) => `${it} done`));
  await fleet.quiet();
  assertEquals(lines(fleet, "began").sort(), items);
  const [join, ...others] = lines(fleet, "joined").map((line) => JSON.parse(line));
  assertEquals([join.inputs.map((it) => [it.item, it.data]), others], [
    items.map((it) => [it, +it]),
    [],
  ]);
});

onBoth("a parked item frees its place, and waits for one again", async (fleet) => {
  const script = `echo $text >>began
    case $text in asks) rouse ask which >/dev/null;; slow) ${awaitFile("go")};; esac; echo $text`;
  const command = fleet.start(map(["asks", "slow", "last"], ["--jobs", "1"], script));
  await until(() => lines(fleet, "began").length === 2);
  const [question] = await fleet.ok(["questions"]);
  await fleet.ok(["reply", question.id, "this"]);
  await until(async () => (await states(fleet)).join() === "parked,in_turn,scheduled,scheduled");
  fleet.write("go");
  const { code, items } = await command.done;
  assertEquals([code, lines(fleet, "began")], [0, ["asks", "slow", "this", "last"]]);
  assertEquals(ofType(items, "MapResult").find(({ item }) => item === "asks").text, "this");
});

fleetTest(
  "stopped, withdrawn and removed items free their places, and are reported",
  async (fleet) => {
    const args = map(
      ["a", "b", "c", "d"],
      ["--jobs", "1"],
      `echo $text >>began; ${awaitFile("$text")}`,
    );
    const command = fleet.start(args);
    await until(() => lines(fleet, "began").length === 1);
    const [a, b, c] = await itemMail(fleet);
    await fleet.ok(["queue", "delete", b.id]);
    await fleet.ok(["stop", a.agent_instance_hierarchy]);
    await until(() => lines(fleet, "began").length === 2);
    await fleet.ok(["remove", c.agent_instance_hierarchy, "--force"]);
    fleet.write("d");
    const { code, items } = await command.done;
    assertEquals([code, results(items)], [1, ["b withdrawn", "c withdrawn", "d done"]]);
    assertEquals(ofType(items, "error").map((it) => it.code), ["agent_halted", "items_failed"]);

    for (const name of "abc") fleet.write(name);
    await fleet.ok(["resume", "m", "--recursive"]);
    assertEquals(results(await fleet.ok(args)), ["a done", "b done", "c done", "d done"]);
  },
);

fleetTest(
  "retried and resumed items keep to --jobs, and a wait for one wakes its map",
  async (fleet) => {
    const script = `[ -e mended ] || exit 1; mkdir busy || touch overlap; ${
      awaitFile("go")
    }; rmdir busy`;
    const args = map(["a", "b", "c"], ["--jobs", "1", "--max-attempts", "1"], script);
    await fleet.fails(args, 1, "items_failed");
    fleet.write("mended");
    await fleet.ok(["queue", "retry", "--dead", "m"]);
    await until(async () => (await states(fleet)).join() === "in_turn,scheduled,scheduled");
    await fleet.ok(["stop", "m", "--recursive"]);
    await sh(fleet, fleet.dir, "rm -rf busy");
    await fleet.ok(["resume", "m", "--recursive"]);
    await until(async () => (await states(fleet)).join() === "in_turn,scheduled,scheduled");

    for (const { pid } of fleet.processes().filter((it) => it.ROUSE_DETACHED)) {
      Deno.kill(
        pid,
        "SIGKILL",
      );
    }
    await until(() => fleet.owners().length === 0);
    fleet.write("go");
    await fleet.quiet();
    await fleet.ok(["wait", (await itemMail(fleet))[2].agent_instance_hierarchy]);
    assertEquals([await states(fleet), fleet.read("overlap")], [["done", "done", "done"], null]);
  },
);

fleetTest(
  "a map again takes new options and a new schema, and its join follows the list",
  async (fleet) => {
    await fleet.spawn("sum", "cat >>joined");
    const flags = ["--max-attempts", "1", "--then", "sum"];
    await fleet.fails(map(["1", "2"], flags, "[ $text = 1 ]"), 1, "items_failed");
    await fleet.ok(map(["1"], flags, "[ $text = 1 ]"));
    await fleet.quiet();
    const [warning, ...again] = await fleet.ok(map(["1", "2"], flags, "echo $text"));
    assertMatch(warning.message, /differed in: args/);
    assertEquals(again.map(({ text }) => text), [null, "2"]);
    await fleet.quiet();
    assertEquals(lines(fleet, "joined").map((line) => JSON.parse(line).inputs.length), [1, 2]);
    const [typed] = await fleet.ok(map(["1"], ["--schema", "{}"], "echo $text"));
    assertEquals(typed.data, 1);
  },
);

fleetTest("each item can have a worktree", async (fleet) => {
  const cwd = await repository(fleet);
  const args = map(["a", "b"], ["--worktree", "fix"], "git branch --show-current");
  const branches = (await fleet.ok(args, { cwd })).map(({ text }) => text).sort();
  assert(
    new Set(branches).size === 2 && branches.every((it) => /^fix-\w+$/.test(it)),
    `${branches}`,
  );
  assertEquals((await fleet.ok(args, { cwd })).map(({ text }) => text).sort(), branches);
});

fleetTest("a map that cannot work makes nothing", async (fleet) => {
  const fails = (args, code, options) =>
    fleet.fails(["map", "m", ...args, "--", "cat"], 2, code, options);
  await fails(["no place", "--item", "a"], "bad_request");
  await fails(["{}"], "bad_request");
  await fails(["{}", "--items", "none"], "unreadable_file");
  await fails(["{}", "--items", "-"], "bad_encoding", { input: "a\0b\0" });
  await fails(["{}", "--items", "-"], "too_large", { input: "a\n".repeat(100_001) });
  await fails(["{}".repeat(9999), "--item", "a".repeat(9999)], "too_large");
  await fails(["{}", "--item", "a", "--then", "nobody"], "unknown_agent");
  const many = { input: "a\n".repeat(33), env: { CLAUDECODE: "1" } };
  const { items } = await fleet.run(["map", "m", "{}", "--items", "-", "--", "cat"], many);
  assertEquals(items.at(-1).code, "limit_exceeded");
  assertEquals(await fleet.ok(["ls"]), []);
});

fleetTest("a terminal shows how far a map has got", async (fleet) => {
  fleet.write(
    "job",
    `#!/bin/sh\n${TEXT}; [ $text = a ] || ${awaitFile("go")}; echo "saw $text"`,
    0o755,
  );
  const terminal = await openTerminal(fleet, '"$0" map m {} --item a --item b --pretty -- ./job');
  await terminal.shows(/✓ a\n.*saw a\nrouse: 1 of 2 items done/);
  fleet.write("go");
  assert(!(await terminal.shows(/saw b\nstatus 0/)).includes("items done"));
}, NEEDS_TMUX);

fleetTest("a map that waits in a script of Codex also mails its answers", async (fleet) => {
  fleet.write("claude", "#!/bin/sh\nexit 1\n", 0o755);
  const env = { PATH: `${fleet.dir}:${fleet.env.PATH}` };
  await using host = await McpHost.connect(fleet, { args: ["--mailbox=me"], env });
  const map = { template: "{}", item: ["x"], runner: "claude", wait: true, timeout: "1s" };
  const joins = async () => (await fleet.mail()).filter(({ inputs }) => inputs).length;
  await host.call("map", { ...map, name: "direct" });
  assertEquals(await joins(), 0);
  await host.call("map", { ...map, name: "scripted" }, { callId: "exec-1" });
  assertEquals(await joins(), 1);
});
