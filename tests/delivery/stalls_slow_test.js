// Readers and writers that never finish, paused owners, and clocks that are set back.
import { assertEquals, assertMatch } from "@std/assert";
import { join } from "@std/path";
import { isLocked, tryLock } from "../../lib/process/lock.ts";
import { namesIn } from "../../lib/util/files.ts";
import { sleep } from "../../lib/util/time.ts";
import { buildWithClock } from "../support/clock.js";
import { awaitFile, fleetTest, MARKER, types, until } from "../support/fleet.js";

const DAY = 86_400_000;

fleetTest("an env file that is a pipe holds up only its own agent", async (fleet) => {
  const pipe = fleet.write("env");
  await fleet.spawn("a", 'echo "$A"', ["--env-file", pipe]);
  await fleet.spawn("b", "touch ran");
  Deno.removeSync(pipe);
  await fleet.ok([pipe], { program: ["mkfifo"] });
  for (const name of ["a", "b"]) await fleet.ok(["enqueue", name, "x"]);
  assertEquals(types(await fleet.ok(["deliver"])), ["AgentSpawned", "AgentSpawned", MARKER]);
  await fleet.quiet();
  assertEquals(fleet.read("ran"), "");
  const { state, reason } = await fleet.agent("a");
  assertEquals(state, "blocked");
  assertMatch(reason, /is a pipe/);

  fleet.start(["-c", "echo A=secret > env"], { program: ["sh"] });
  await fleet.ok(["resume", "a"]);
  assertEquals((await fleet.ok(["queue", "open", "1", "--wait"]))[0].answer, "secret");
});

fleetTest("an observer that never lets go of a lock keeps nobody asleep", async (fleet) => {
  await fleet.spawn("a", "true");
  await fleet.ok(["send", "a", "x", "--wait"]);
  await fleet.quiet();
  const [name] = namesIn(join(fleet.home, "locks"));
  using observer = Deno.openSync(join(fleet.home, "locks", name));
  observer.lockSync(false);
  const items = await fleet.ok(["send", "a", "y", "--wait"]);
  assertEquals(types(items), ["Queued", "AgentSpawned", "Answer"]);
});

fleetTest("of many who pass a stuck observer together, one wins", async (fleet) => {
  const path = fleet.write("lock");
  using observer = Deno.openSync(path);
  observer.lockSync(false);
  const won = (await Promise.all(Array.from({ length: 8 }, () => tryLock(path)))).filter(Boolean);
  assertEquals([won.length, won[0].isInPlace(), isLocked(path)], [1, true, true]);
  won[0][Symbol.dispose]();
  assertEquals(isLocked(path), false);
});

fleetTest("a program that ended in time is not timed out by its owner's pause", async (fleet) => {
  const script = `touch started; ${awaitFile("go")}; echo fine`;
  await fleet.spawn("a", script, ["--turn-timeout", "3s", "--max-attempts", "1"]);
  await fleet.ok(["send", "a", "x"]);
  await until(() => fleet.read("started") !== null);
  const [{ pid }] = fleet.owners();
  Deno.kill(pid, "SIGSTOP");
  fleet.write("go");
  // The pause is the fault under test.
  await sleep(4000);
  Deno.kill(pid, "SIGCONT");
  await fleet.quiet();
  const { outcome, result } = (await fleet.agent("a")).last_turn;
  assertEquals([outcome, result], ["ok", "fine"]);
});

for (const owner of ["the same owner", "a new owner"]) {
  fleetTest(`a clock that is set back stalls no retry under ${owner}`, async (fleet) => {
    const { program, shift } = buildWithClock(fleet);
    await fleet.spawn("a", "test -e ready", ["--retry-delay", "1h"]);
    // Two, which fail together and are then tried one at a time.
    await fleet.ok(["enqueue", "a", "x"]);
    await fleet.ok(["send", "a", "y"], { program });
    await until(async () => (await fleet.agent("a")).state === "waiting");
    fleet.write("ready");
    if (owner === "a new owner") Deno.kill(fleet.owners()[0].pid, "SIGKILL");
    shift(-DAY);
    await fleet.ok(["wait", "--timeout", "30s"], { program });
  });
}

fleetTest("a wait takes over from a dead owner after the clock was set back", async (fleet) => {
  const { program, shift } = buildWithClock(fleet);
  await fleet.spawn("a", `[ -e again ] && exit; touch again; ${awaitFile("never")}`);
  await fleet.ok(["enqueue", "a", "x"]);
  const waiting = fleet.start(["wait", "--timeout", "30s"], { program });
  await until(() => fleet.read("again") !== null);
  shift(-DAY);
  Deno.kill(fleet.owners()[0].pid, "SIGKILL");
  assertEquals((await waiting.done).code, 0);
});
