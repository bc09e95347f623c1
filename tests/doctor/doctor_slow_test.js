import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { dirname, join } from "@std/path";
import { findProgram } from "../../lib/process/programs.ts";
import { isRunning, readProcess } from "../../lib/process/table.ts";
import { attempt, namesIn } from "../../lib/util/files.ts";
import {
  bystander,
  editMarker,
  enqueue,
  HELD,
  killAndWait,
  markerPaths,
  orphan,
  processIn,
} from "../support/crashing.js";
import { fleetTest, PATH, ROUSE, types, until } from "../support/fleet.js";

const KILL = ["doctor", "--orphans", "--kill"];
const lacks = (program) => ({ ignore: findProgram(program, PATH, "/") === null });
const ON_LINUX = { ignore: Deno.build.os !== "linux" };

fleetTest("with no home doctor only warns, and with no store it creates none", async (fleet) => {
  const env = { HOME: undefined, ROUSE_HOME: undefined };
  for (const args of [["doctor"], KILL]) {
    assertEquals((await fleet.ok(args, { env })).map((it) => [it.level, it.code]), [
      ["warn", "no_state_dir"],
    ]);
  }
  assertEquals((await fleet.ok(["doctor"])).map(({ ok }) => ok), Array(11).fill(true));
  assertEquals(await fleet.ok(KILL), []);
  assertEquals(namesIn(fleet.root), ["work"]);
  await fleet.fails(["doctor", "--kill"], 2, "bad_request");

  const { items } = await fleet.run(["doctor"], { env: { ROUSE_HOME: fleet.write("file") } });
  assertEquals(items.map((it) => it.check ?? it.code), ["state_dir", "unhealthy"]);
});

fleetTest("doctor notices a file system whose locks exclude nobody", async (fleet) => {
  fleet.write("lax.c", "int flock(int fd, int operation) { return 0; }\n");
  await fleet.ok([], { program: ["cc", "-shared", "-fPIC", "-o", "lax.so", "lax.c"] });
  const { items } = await fleet.run(["doctor"], { env: { LD_PRELOAD: fleet.path("lax.so") } });
  assertEquals(items.filter(({ ok }) => ok === false).map(({ check }) => check), ["locks"]);
}, { ignore: ON_LINUX.ignore || lacks("cc").ignore });

fleetTest(
  "a spent marker is removed, and one that cannot be judged is a warning",
  async (fleet) => {
    const { child } = await orphan(fleet);
    const [path] = markerPaths(fleet);
    const copy = (name, changes) => {
      const to = join(dirname(path), `${name}.pid`);
      Deno.copyFileSync(path, to);
      editMarker(to, { turn_id: name, ...changes });
      return to;
    };
    const kept = [
      copy("wrong", { child_pid: -1 }),
      copy("elsewhere", { host: "other", boot_id: "another" }),
      copy("container", { pid_namespace: "pid:[1]" }),
      copy("torn"),
    ];
    Deno.truncateSync(kept[3], 20);
    copy("rebooted", { boot_id: "an earlier one" });
    Deno.removeSync(path);

    assertEquals((await fleet.ok(KILL)).map(({ level, code }) => `${level} ${code}`).sort(), [
      "warn foreign_marker",
      "warn foreign_marker",
      "warn unreadable_marker",
      "warn unreadable_marker",
    ]);
    assertEquals(markerPaths(fleet).sort(), kept.toSorted());
    assert(isRunning(child));

    await killAndWait(child);
    editMarker(kept[1], { host: Deno.hostname() });
    for (const other of kept.toSpliced(1, 1)) Deno.removeSync(other);
    assertEquals(await fleet.ok(KILL), []);
    assertEquals(namesIn(join(fleet.home, "runs")), []);
  },
  ON_LINUX,
);

fleetTest(
  "doctor signals no process that merely has an orphan's pid or session id",
  async (fleet) => {
    bystander(fleet, "echo $$ >leader; exec sleep 600");
    const leader = await processIn(fleet, "leader");
    bystander(fleet, "sleep 600 & echo $! >member");
    const member = await processIn(fleet, "member");
    await until(() => readProcess(member.session) === null);
    const reuses = [
      { child_pid: leader.pid, child_started: "1" },
      { child_pid: member.session },
      { child_pid: member.session, session_serial: null },
    ];
    for (const [n, reuse] of reuses.entries()) {
      await killAndWait((await orphan(fleet, `a${n}`)).child);
      editMarker(markerPaths(fleet)[0], reuse);
      assertEquals(await fleet.ok(KILL), []);
      assertEquals([markerPaths(fleet), isRunning(leader), isRunning(member)], [[], true, true]);
    }
  },
);

fleetTest("a zombie is dead, as a child and as an owner", async (fleet) => {
  // `sleep` never reaps the child that it inherits from the shell.
  bystander(fleet, "sleep 600 & echo $! >zombie; echo $$ >parent; exec sleep 600");
  const [zombie, parent] = [await processIn(fleet, "zombie"), await processIn(fleet, "parent")];
  await until(() => readProcess(parent.pid).name === "sleep");
  await killAndWait(zombie);
  assertEquals(attempt(() => (Deno.kill(zombie.pid, "SIGCONT"), "signalled")), "signalled");
  assertEquals(readProcess(zombie.pid), null);

  const { child } = await orphan(fleet);
  const [path] = markerPaths(fleet);
  editMarker(path, { parent_pid: zombie.pid, parent_started: zombie.started });
  assertEquals(types(await fleet.ok(["doctor", "--orphans"])), ["Orphan"]);
  await killAndWait(child);
  editMarker(path, { child_pid: zombie.pid, child_started: zombie.started });
  await until(async () => (await fleet.ok(["doctor", "--orphans"])).length === 0);
  assertEquals(markerPaths(fleet), []);
});

fleetTest(
  "on a terminal doctor asks about each orphan, and ends only those agreed to",
  async (fleet) => {
    const children = [(await orphan(fleet, "a")).child, (await orphan(fleet, "b")).child];
    const program = [
      "script",
      "--quiet",
      "--return",
      "-c",
      `'${ROUSE}' doctor --orphans`,
      "/dev/null",
    ];
    const { code, stdout } = await fleet.run([], { program, input: "\ny\n", parse: false });
    assertEquals(code, 0);
    assertEquals(stdout.match(/End the turn of \S+/g), [
      "End the turn of cli/a",
      "End the turn of cli/b",
    ]);
    assertEquals(children.map((child) => isRunning(child)), [true, false]);
  },
  { ignore: ON_LINUX.ignore || lacks("script").ignore },
);

fleetTest("doctor ends an orphan whose store is damaged or gone", async (fleet) => {
  const [a, b] = [await orphan(fleet, "a"), await orphan(fleet, "b")];
  const [, marker] = markerPaths(fleet).sort();
  Deno.renameSync(marker, fleet.path("aside"));
  const files = namesIn(fleet.home).filter((name) => name.startsWith("rouse.db"));
  for (const name of files) Deno.writeTextFileSync(join(fleet.home, name), "x".repeat(9000));
  await fleet.fails(KILL, 1, "store_corrupt");
  assert(!isRunning(a.child));

  for (const name of files) attempt(() => Deno.removeSync(join(fleet.home, name)));
  Deno.mkdirSync(dirname(marker), { recursive: true });
  Deno.renameSync(fleet.path("aside"), marker);
  assertEquals((await fleet.ok(KILL)).at(-1).requeued, false);
  assert(!isRunning(b.child));
});

fleetTest(
  "doctor clears what a killed stream owner left, and reports a blocked agent",
  async (fleet) => {
    await fleet.spawn("a", HELD);
    await enqueue(fleet, "a", ["hello"]);
    const owner = fleet.start(["deliver", "--stream"]);
    await processIn(fleet, "pid");
    const registered = () => namesIn(join(fleet.home, "owners")).length;
    await fleet.ok(KILL);
    assertEquals(registered(), 1);
    owner.kill();
    await owner.done;
    await fleet.ok(KILL);
    assertEquals(registered(), 0);

    fleet.write("env", "A=1\n");
    await fleet.spawn("b", "rm env; exit 1", ["hello", "--env-file", "env"]);
    await fleet.fails(["wait", "b"], 1, "agent_halted");
    const failed = (await fleet.run(["doctor"])).items
      .filter((it) => it.agent_instance_hierarchy === "cli/b");
    assertEquals(failed.map(({ mend }) => mend), [
      "rouse resume cli/b",
      "rouse update cli/b --env-file PATH",
    ]);
    assertStringIncludes(failed[0].message, fleet.path("env"));
  },
);
