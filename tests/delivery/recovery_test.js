import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { join } from "@std/path";
import { namesIn } from "../../lib/util/files.ts";
import { startGated } from "../../lib/process/gated.ts";
import { isRunning } from "../../lib/process/table.ts";
import { handedOver, HELD, markerPaths, orphan, processIn } from "../support/crashing.js";
import { awaitFile, fleetTest, ofType, PATH, types, values } from "../support/fleet.js";

fleetTest(
  "a dead owner's turn is ended before the next starts, and its mail is marked",
  async (fleet) => {
    const script = `exec 9>lock; flock -n 9 || echo twin >twin; [ -e got ] && exec cat >>got
    setsid sleep 600 & (setsid sleep 600 &); env -i ROUSE_HOME="$ROUSE_HOME" sleep 600 & ${HELD}`;
    const { child } = await orphan(fleet, "a", script);
    const stalled = await fleet.agent("a");
    assertEquals([stalled.state, stalled.in_turn], ["stalled", 1]);
    assert(isRunning(child));

    const stream = values(await fleet.ok(["deliver", "--stream"]));
    assertEquals(stream.map(({ type, turn, outcome }) => [type, turn, outcome]), [
      ["TurnEnded", 1, "interrupted"],
      ["TurnStarted", 2, undefined],
      ["TurnEnded", 2, "ok"],
    ]);
    assertEquals(handedOver(fleet), ["hello#1", "hello#2"]);
    assertEquals(fleet.read("twin"), null);
    assertEquals(fleet.processes(), []);
    assertEquals(namesIn(join(fleet.home, "runs")), []);
  },
);

fleetTest(
  "a marker names the running turn, and goes with its directory at a clean end",
  async (fleet) => {
    const name = Array.from({ length: 15 }, () => "x".repeat(64)).join("/");
    await fleet.spawn(name, HELD, ["hello"]);
    const child = await processIn(fleet, "pid");
    const [path] = markerPaths(fleet);
    assertMatch(path, new RegExp(`/runs/\\d{8}T\\d{9}Z-${child.parent}/1-[x+]+\\.pid$`));
    const marker = JSON.parse(Deno.readTextFileSync(path));
    assertEquals(
      [marker.child_pid, marker.child_started, marker.parent_pid, marker.cwd, marker.host],
      [child.pid, child.started, child.parent, fleet.dir, Deno.hostname()],
    );
    fleet.write("go");
    await fleet.quiet();
    assertEquals(namesIn(join(fleet.home, "runs")), []);
  },
);

fleetTest("a program does not start unless its marker was written", async (fleet) => {
  const start = (record) => startGated(["touch", "ran"], { cwd: fleet.dir, env: { PATH } }, record);
  await assertRejects(() =>
    start(() => {
      throw new Error("no marker");
    })
  );
  assertEquals(fleet.read("ran"), null);
  const child = await start(() => {});
  await child.stdin.close();
  await Promise.all([Array.fromAsync(child.stdout), Array.fromAsync(child.stderr)]);
  assertEquals([(await child.exited).code, fleet.read("ran")], [0, ""]);
});

fleetTest(
  "whoever waits for an answer gets it, though the owner is killed meanwhile",
  async (fleet) => {
    await fleet.spawn("a", `${HELD}; echo answer`, ["--max-attempts", "1"]);
    const sender = fleet.start(["send", "a", "hello", "--wait"]);
    Deno.kill((await processIn(fleet, "pid")).parent, "SIGKILL");
    await processIn(fleet, "pid");
    fleet.write("go");
    const { code, items } = await sender.done;
    assertEquals([code, items.at(-1).text], [0, "answer"]);
    assertEquals(handedOver(fleet), ["hello#1", "hello#2"]);
  },
);

fleetTest(
  "stop ends grandchildren in any session, and resume hands the mail over again",
  async (fleet) => {
    const script = `[ -e got ] && exec cat >>got
    sh -c 'setsid sleep 600 & wait' & (setsid sleep 600 &); ${HELD}`;
    await fleet.spawn("a", script, ["hello", "--max-attempts", "1"]);
    await processIn(fleet, "pid");
    const [stopped] = await fleet.ok(["stop", "a"]);
    assertEquals([stopped.state, stopped.pending, stopped.last_turn.outcome], [
      "stopped",
      1,
      "interrupted",
    ]);
    assertEquals(fleet.processes().filter((process) => process.ROUSE_TURN), []);
    assertEquals(types(await fleet.ok(["send", "a", "more"])), ["Queued", "error"]);
    await fleet.ok(["resume", "a"]);
    await fleet.quiet();
    assertEquals(handedOver(fleet), ["hello#1", "hello#2", "more#1"]);
  },
);

fleetTest("a turn's end by force spares the agent that it woke", async (fleet) => {
  await fleet.spawn("b", `echo $$ >b; ${awaitFile("go")}`);
  await fleet.spawn("a", `rouse send ../b hello; ${HELD}`, ["hello"]);
  const [, b] = await Promise.all([processIn(fleet, "pid"), processIn(fleet, "b")]);
  await fleet.ok(["stop", "a"]);
  assert(isRunning(b));
  fleet.write("go");
  await fleet.quiet();
  assertEquals(ofType(await fleet.mail("b"), "Message").map((it) => [it.state, it.attempt]), [
    ["done", 1],
  ]);
});
