import { assertEquals, assertStringIncludes } from "@std/assert";
import { fleetTest } from "../support/fleet.js";

fleetTest("an agent that retries a dead message for ever comes to rest", async (fleet) => {
  await fleet.ok(["limits", "set", "hops=4"]);
  await fleet.spawn("boss", "rouse queue retry 2 || rouse send clerk go");
  await fleet.spawn("boss/clerk", "exit 1", ["--max-attempts", "1"]);
  await fleet.ok(["send", "boss", "go"]);
  const { message } = await fleet.fails(["wait", "--timeout", "1m"], 1, "agent_halted");
  assertStringIncludes(message, '"hops" of 4');
  assertEquals((await fleet.agent("boss/clerk")).turns, 2);
});
