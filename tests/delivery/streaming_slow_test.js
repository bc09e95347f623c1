import { assertEquals } from "@std/assert";
import {
  allAndAny,
  awaitFile,
  fleetTest,
  MARKER,
  ofType,
  ROUSE,
  types,
  until,
  values,
} from "../support/fleet.js";

/** Options that give a command a reader who reads nothing until the file "read" exists. */
const stuck = {
  program: ["sh", "-c", `{ "$0" "$@"; echo $? >status; } | { ${awaitFile("read")}; cat; }`, ROUSE],
};

fleetTest("a reader that does not read delays no turn, and loses nothing", async (fleet) => {
  await fleet.spawn("a", "seq 5000", ["--batch-size", "1"]);
  for (const text of ["x", "y"]) await fleet.ok(["enqueue", "a", text]);
  const running = fleet.start(["deliver", "--stream"], stuck);
  await until(async () => allAndAny(await fleet.mail(), ({ state }) => state === "done"));
  fleet.write("read");
  assertEquals(ofType(values((await running.done).items), "Text").length, 10_000);
});

fleetTest("--timeout ends stream mode even if its reader does not read", async (fleet) => {
  await fleet.spawn("a", `seq 5000; ${awaitFile("never")}`);
  await fleet.ok(["enqueue", "a", "x"]);
  fleet.start(["deliver", "--stream", "--timeout", "2"], { ...stuck, parse: false });
  assertEquals(await until(() => fleet.read("status")), "124\n");
  fleet.write("read");
  await fleet.quiet();
  assertEquals((await fleet.mail())[0].state, "pending");
});

for (const [mode, flags] of [["default", []], ["stream", ["--stream"]]]) {
  fleetTest(`--watch in ${mode} mode delivers mail that comes later`, async (fleet) => {
    await fleet.spawn("a", "echo seen");
    const watcher = fleet.start(["deliver", "--watch", ...flags]);
    await watcher.sees(MARKER);
    await fleet.ok(["enqueue", "a", "x"]);
    await watcher.sees("AgentSpawned");
    await until(async () => (await fleet.mail())[0].state === "done");
    watcher.kill("SIGTERM");
    assertEquals(types((await watcher.done).items).slice(0, 2), [MARKER, "AgentSpawned"]);
    await fleet.quiet();
  });
}

fleetTest("an agent's lines never pass for items of ours, even through --jq", async (fleet) => {
  const error = '{"type":"error","level":"error","fatal":true,"code":"x","message":"x"}';
  await fleet.spawn("a", `echo '"${MARKER}"'; echo '${error}'`);
  await fleet.ok(["enqueue", "a", "x"]);
  const items = await fleet.ok(["deliver", "--stream", "--jq", "."]);
  assertEquals(types(items), ["AgentSpawned", MARKER, "Value", "Value", "Value", "Value"]);
  assertEquals(types(values(items)), ["TurnStarted", "Text", "Event", "TurnEnded"]);
});
