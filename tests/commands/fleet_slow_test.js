import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { join } from "@std/path";
import { namesIn } from "../../lib/util/files.ts";
import { enqueue, handedOver, HELD, processIn } from "../support/crashing.js";
import { awaitFile, fleetTest, ofType, types, until } from "../support/fleet.js";

const codes = ({ code, items }) => [code, ...ofType(items, "error").map((item) => item.code)];

fleetTest("an agent's death reaches everybody who waits for it", async (fleet) => {
  await fleet.spawn("a", HELD, ["--max-attempts", "1"]);
  const sender = fleet.start(["send", "a", "hello", "--wait"]);
  const turn = await processIn(fleet, "pid");
  const opener = fleet.start(["queue", "open", "1", "--wait"]);
  const reader = fleet.start(["inbox", "--wait"]);
  Deno.kill(turn.pid, "SIGKILL");
  assertEquals(codes(await sender.done), [1, "message_dead"]);
  assertEquals(codes(await opener.done), [1, "message_dead"]);
  assertStringIncludes((await reader.done).items[0].text, "SIGKILL");
});

fleetTest(
  "a wait for a message ends when its agent is stopped or it is withdrawn",
  async (fleet) => {
    await fleet.spawn("a", HELD, ["first"]);
    await processIn(fleet, "pid");
    const second = fleet.start(["send", "a", "second", "--wait"]);
    await second.sees("Queued");
    await fleet.fails(["queue", "delete", "1"], 2, "not_pending");
    await fleet.fails(["queue", "delete", "2", "--as", "other"], 3, "not_permitted");
    await fleet.fails(["queue", "retry", "2"], 2, "not_dead");
    await fleet.fails(["queue", "open", "2x"], 2, "unknown_message");
    assertEquals((await fleet.ok(["queue", "delete", "2"]))[0].state, "withdrawn");
    assertEquals(codes(await second.done), [1, "message_withdrawn"]);

    const sender = fleet.start(["send", "a", "third", "--wait"]);
    await sender.sees("Queued");
    await fleet.fails(["wait", "--timeout", "200ms"], 124, "timeout");
    await fleet.ok(["stop", "a"]);
    assertEquals(codes(await sender.done), [1, "agent_halted"]);
    await fleet.fails(["wait"], 1, "agent_halted");
  },
);

fleetTest(
  "wait ends only when a whole relay is idle at one moment, and skips mailboxes",
  async (fleet) => {
    const relay = (to) => `cat >>got; [ $(wc -l <got) -ge 5 ] || rouse send ${to} on --no-notify`;
    await fleet.spawn("team/a", relay("../b"));
    await fleet.spawn("team/b", relay("../a"));
    await fleet.ok(["enqueue", "../a", "start", "--as", "team/person"]);
    const idle = await fleet.ok(["wait", "team", "--recursive"]);
    assertEquals(handedOver(fleet).length, 5);
    assertEquals(idle.map((item) => item.agent_instance_hierarchy), ["cli/team/a", "cli/team/b"]);
  },
);

fleetTest(
  "a notice wakes the parent, and a dead one goes to the person and no further",
  async (fleet) => {
    const script = "tee -a got | grep -q about && exit 1; rouse spawn child work -- echo result";
    await fleet.spawn("parent", script, ["start", "--max-attempts", "1"]);
    const [report] = await fleet.ok(["inbox", "--wait"]);
    await fleet.quiet();
    assertEquals(handedOver(fleet), ["start#1", "cli/parent/child finished message 2:\nresult#1"]);
    assertEquals([report.about, report.outcome], ["3", "dead"]);
    assertEquals((await fleet.mail()).map(({ state }) => state), ["done", "done", "dead", "done"]);
  },
);

fleetTest("mail that a turn reads joins it, and settles with it", async (fleet) => {
  const script = `cat >>got; [ -e read ] && exit; echo $$ >pid; rouse inbox --wait >read; exit 75`;
  await fleet.spawn("a", script, ["first", "--retry-delay", "0"]);
  await processIn(fleet, "pid");
  await fleet.fails(["inbox", "--as", "a"], 3, "not_in_turn");
  await fleet.ok(["send", "a", "second", "--wait"]);
  assertEquals(handedOver(fleet, "read"), ["second#1"]);
  assertEquals(handedOver(fleet), ["first#1", "first#2", "second#2"]);
});

fleetTest("logs replays all turns or the last, and follows new ones", async (fleet) => {
  const script = `echo text; echo '{"n":12345678901234567890}'; [ ! -e hold ] || {
    ${awaitFile("go")}; echo error >&2; }`;
  await fleet.spawn("a", script);
  assertEquals(await fleet.ok(["logs", "a", "--last"]), []);
  const follower = fleet.start(["logs", "a", "--follow"]);
  await fleet.ok(["send", "a", "one", "--wait"]);
  fleet.write("hold");
  await fleet.ok(["send", "a", "two"]);
  await until(() => ofType(follower.items, "Event").length === 2);
  assertEquals(types(await fleet.ok(["logs", "a", "--last"])), ["TurnStarted", "Text", "Event"]);
  fleet.write("go");
  await until(() => ofType(follower.items, "TurnEnded").length === 2);
  const { stdout } = await fleet.run(["logs", "a"]);
  assertStringIncludes(stdout, '{"type":"Event","event":{"n":12345678901234567890}}');
  await fleet.ok(["remove", "a"]);
  const followed = await follower.done;
  assertEquals([followed.code, followed.stdout], [0, stdout]);
});

fleetTest("prune forgets settled mail, logs and empty runs, and nothing else", async (fleet) => {
  await fleet.spawn("a", `echo '{"type":"continuation","continuation":"c"}'; echo said`);
  const send = ["send", "a", "old", "--id", "token"];
  const [queued] = await fleet.ok([...send, "--wait"]);
  await fleet.quiet();
  await fleet.ok(["stop", "a"]);
  await enqueue(fleet, "a", ["kept"]);
  const runs = join(fleet.home, "runs");
  for (const run of ["empty", "draft"]) Deno.mkdirSync(join(runs, run), { recursive: true });
  Deno.writeTextFileSync(join(runs, "draft", "1-a.pid.7.tmp"), "");
  Deno.utimeSync(join(runs, "draft", "1-a.pid.7.tmp"), 0, 0);

  const prune = async (age) => (await fleet.ok(["prune", "--older-than", age]))[0];
  const pruned = (messages, log_files, run_directories) => (
    { type: "Pruned", messages, log_files, run_directories }
  );
  assertEquals(await prune("1h"), pruned(0, 0, 2));
  assertEquals(await prune("0"), pruned(1, 1, 0));
  assertEquals([await fleet.ok(["logs", "a"]), namesIn(runs)], [[], []]);
  assertEquals(await fleet.ok(send), [queued]);
  assertEquals((await fleet.mail()).map(({ text }) => text), ["kept"]);

  assertEquals((await fleet.ok(["resume", "a"]))[0].continuation, "c");
  await fleet.ok(["wait"]);
  assert((await fleet.ok(["logs", "a"])).some(({ turn }) => turn === 2));
  await fleet.fails(["prune"], 2, "bad_request");
});
