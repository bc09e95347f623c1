import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { join } from "@std/path";
import { attempt } from "../../lib/util/files.ts";
import { isRunning, pidNamespace } from "../../lib/process/table.ts";
import {
  bystander,
  editMarker,
  enqueue,
  handedOver,
  HELD,
  killAndWait,
  markerPaths,
  orphan,
  processIn,
} from "../support/crashing.js";
import { awaitFile, fleetTest, ofType, PATH, ROUSE, until } from "../support/fleet.js";

fleetTest("mail sent just as the agent exits is run with no further command", async (fleet) => {
  // Each turn's last act is to start the next send, which so races its owner's leaving.
  const script = `cat >>got; n=$(wc -l <got); [ $n -ge 12 ] && exit
    (env -u ROUSE_AGENT -u ROUSE_TURN -u AI_AGENT rouse send a $n >/dev/null 2>&1 &)
    sleep 0.$(printf %02d $((n * 2)))`;
  await fleet.spawn("a", script, ["0"]);
  await until(() => handedOver(fleet).length === 12);
  assertEquals(handedOver(fleet), Array.from({ length: 12 }, (_, n) => `${n}#1`));
  await fleet.quiet();
});

fleetTest("resume starts no second copy beside a live turn or an orphan", async (fleet) => {
  const script = `exec 9>lock; flock -n 9 || echo twin >twin; ${HELD}`;
  const { child } = await orphan(fleet, "a", script);
  await Promise.all([1, 2, 3].map(() => fleet.ok(["resume", "a"])));
  const second = await processIn(fleet, "pid");
  assert(!isRunning(child));
  await Promise.all([["resume", "a"], ["deliver"]].map((args) => fleet.ok(args)));
  assert(isRunning(second));
  fleet.write("go");
  await fleet.quiet();
  assertEquals([fleet.read("twin"), handedOver(fleet)], [null, ["hello#1", "hello#2"]]);
});

fleetTest(
  "when both pids of a marker are reused, the agent goes on and nobody is hurt",
  async (fleet) => {
    const { child } = await orphan(fleet);
    await killAndWait(child);
    bystander(fleet, "echo $$ >other; exec sleep 600");
    const other = await processIn(fleet, "other");
    editMarker(markerPaths(fleet)[0], { child_pid: other.pid, parent_pid: other.pid });
    fleet.write("go");
    await fleet.ok(["wait"]);
    assertEquals(handedOver(fleet), ["hello#1", "hello#2"]);
    assert(isRunning(other));
  },
);

fleetTest("a turn whose marker was lost or whose leader is gone is still ended", async (fleet) => {
  const lost = await orphan(fleet, "lost");
  Deno.removeSync(markerPaths(fleet)[0]);
  const script = `[ -e go ] && exit; env -i sh -c 'echo $$ >bare; exec sleep 60' & ${HELD}`;
  const headless = await orphan(fleet, "headless", script);
  const bare = await processIn(fleet, "bare");
  await killAndWait(headless.child);
  await fleet.ok(["stop", ".", "--recursive"]);
  assertEquals([isRunning(lost.child), isRunning(bare)], [false, false]);
  assertEquals((await fleet.mail()).map(({ state }) => state), ["pending", "pending"]);
});

fleetTest("stop leaves the other agents of the same owner running", async (fleet) => {
  for (const name of ["a", "b"]) {
    await fleet.spawn(name, `echo $$ >${name}; ${awaitFile("go")}`);
    await enqueue(fleet, name, ["hello"]);
  }
  await fleet.ok(["deliver"]);
  const [a, b] = await Promise.all([processIn(fleet, "a"), processIn(fleet, "b")]);
  assertEquals(a.parent, b.parent);
  await fleet.ok(["stop", "a"]);
  assertEquals([isRunning(a), isRunning(b)], [false, true]);
  await fleet.fails(["stop", "../b", "--as", "a"], 3, "not_permitted");
  await fleet.fails(["remove", "b"], 3, "unsettled_mail");
  await fleet.ok(["remove", "b", "--force"]);
  assert(!isRunning(b));
});

fleetTest("a turn that ignores TERM gets it first, and KILL a few seconds later", async (fleet) => {
  const script = `trap 'echo term >>signals' TERM; (trap '' TERM; exec setsid sleep 600) &
    while :; do sleep 0.05; done`;
  await fleet.spawn("a", script, ["--turn-timeout", "2s", "--max-attempts", "1"]);
  const error = await fleet.fails(["send", "a", "hello", "--wait"], 1, "message_dead");
  assertStringIncludes(error.message, "timeout of 2s");
  assertEquals(fleet.read("signals"), "term\n");
  assertEquals((await fleet.agent("a")).last_turn.outcome, "timed_out");
  await fleet.quiet();
});

fleetTest("a retry delay doubles, outlasts its owner, and lets nothing overtake", async (fleet) => {
  // Two failures pass at once, and the third is held until the delay is a long one.
  const script = `if [ $(wc -l <got) = 2 ]; then ${HELD}; else cat >>got; fi; exit 1`;
  await fleet.spawn("a", script, ["--retry-delay", "0", "--max-attempts", "9"]);
  fleet.write("got");
  await fleet.ok(["send", "a", "bad"]);
  await processIn(fleet, "pid");
  await fleet.ok(["update", "a", "--retry-delay", "10m"]);
  fleet.write("go");
  const waiting = async () => {
    const agent = await fleet.agent("a");
    return agent.state === "waiting" && agent;
  };
  const before = await until(waiting);
  const delay = Date.parse(before.waiting.until) - Date.parse(before.last_turn.ended_at);
  assertEquals([before.waiting.reason, delay], ["retry", 4 * 600_000]);
  await killAndWait(fleet.owners()[0]);
  assertEquals((await fleet.agent("a")).state, "stalled");
  await fleet.ok(["send", "a", "behind"]);
  assertEquals((await until(waiting)).waiting, before.waiting);
  assertEquals(handedOver(fleet), ["bad#1", "bad#2", "bad#3"]);

  await fleet.ok(["queue", "delete", "1"]);
  await until(() => handedOver(fleet).includes("behind#1"));
});

fleetTest("what a good turn leaves running is left alone, and may go on writing", async (fleet) => {
  await fleet.spawn("a", `(${awaitFile("go")}; echo late; echo >survived) & echo early`);
  assertEquals((await fleet.ok(["send", "a", "hello", "--wait"])).at(-1).text, "early");
  await until(() => fleet.owners().length === 0);
  assertEquals(await fleet.ok(["doctor", "--orphans", "--kill"]), []);
  fleet.write("go");
  await until(() => fleet.read("survived"));
});

fleetTest("an agent whose program or directory vanishes in mid-drain is blocked", async (fleet) => {
  Deno.mkdirSync(fleet.path("dir"));
  fleet.write("program", '#!/bin/sh\nrm "$0"\n', 0o755);
  await fleet.ok(["spawn", "a", "--batch-size", "1", "--", "./program"]);
  await fleet.spawn("b", 'rmdir "$PWD"', ["--batch-size", "1", "--cwd", "dir"]);
  for (const name of ["a", "b"]) await enqueue(fleet, name, ["first", "second"]);
  const error = await fleet.fails(["wait"], 1, "agent_halted");
  assertStringIncludes(error.message, `${fleet.path("dir")} is gone`);
  const [a, b] = [await fleet.agent("a"), await fleet.agent("b")];
  assertEquals([a.state, a.pending, b.state, b.pending], ["blocked", 1, "blocked", 1]);
  assertStringIncludes(a.reason, `${fleet.path("program")} is gone`);
  assertEquals((await fleet.ok(["inbox"])).map(({ outcome }) => outcome), ["blocked", "blocked"]);

  Deno.mkdirSync(fleet.path("dir"));
  await fleet.ok(["resume", "b"]);
  await fleet.ok(["wait", "b"]);
  assertEquals((await fleet.mail("b")).map((it) => [it.state, it.attempt]), [
    ["done", 1],
    ["done", 1],
  ]);
});

fleetTest(
  "a watcher runs mail that was only queued, and replaces a killed owner",
  async (fleet) => {
    await fleet.spawn("a", HELD);
    const watcher = fleet.start(["deliver", "--watch"]);
    await watcher.sees("AllAgentsActive");
    await enqueue(fleet, "a", ["hello"]);
    Deno.kill((await processIn(fleet, "pid")).parent, "SIGKILL");
    const second = await processIn(fleet, "pid");
    watcher.kill();
    await watcher.done;
    assert(isRunning(second));
    fleet.write("go");
    await fleet.quiet();
    assertEquals(handedOver(fleet), ["hello#1", "hello#2"]);
    assertEquals((await fleet.mail())[0].state, "done");
  },
);

fleetTest("logs has each turn's end after a crash cut the log short", async (fleet) => {
  await orphan(fleet, "a", `echo said; ${HELD}`);
  const [directory] = Deno.readDirSync(join(fleet.home, "logs"));
  const log = join(fleet.home, "logs", directory.name, "1.ndjson");
  Deno.writeTextFileSync(log, '{"type":"Text","te', { append: true });
  await fleet.ok(["doctor", "--orphans", "--kill"]);
  const ends = async () =>
    ofType(await fleet.ok(["logs", "a"]), "TurnEnded").map((it) => it.outcome);
  assertEquals(await ends(), ["interrupted"]);
  fleet.write("go");
  await fleet.ok(["wait"]);
  assertEquals(await ends(), ["interrupted", "ok"]);
});

const SANDBOX = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"];
const canSandbox = pidNamespace() === "pid:[4026531836]" &&
  attempt(() =>
    new Deno.Command(SANDBOX[0], {
      args: [...SANDBOX.slice(1), "true"],
      env: { PATH },
      clearEnv: true,
    })
      .outputSync().success
  );

fleetTest("from a sandbox that hides an orphan, no twin is started beside it", async (fleet) => {
  const { child } = await orphan(fleet);
  const sandboxed = { program: [...SANDBOX, ROUSE] };
  for (const args of [["deliver", "--stream"], ["stop", "a"]]) {
    await fleet.fails([...args, "--timeout", "30s"], 1, "turn_out_of_sight", sandboxed);
  }
  assertEquals([isRunning(child), handedOver(fleet)], [true, ["hello#1"]]);
  fleet.write("go");
  await fleet.ok(["resume", "a"]);
  await fleet.ok(["wait"]);
  assertEquals(handedOver(fleet), ["hello#1", "hello#2"]);
}, { ignore: !canSandbox });
