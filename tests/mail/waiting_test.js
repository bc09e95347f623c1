import { assertEquals } from "@std/assert";
import { fleetTest, ofType, until } from "../support/fleet.js";

fleetTest("a wait reports mail that died before it began, once", async (fleet) => {
  await fleet.ok(["spawn", "bad", "x", "--max-attempts", "1", "--", "false"]);
  await fleet.quiet();
  await fleet.fails(["wait", "bad"], 1, "message_dead");
  await fleet.ok(["wait", "bad"]);
  await fleet.fails(["send", "bad", "y", "--wait"], 1, "message_dead");
  await fleet.ok(["wait", "bad"]);
});

fleetTest(
  "an update ends the wait for a retry, and a send to a halted agent warns",
  async (fleet) => {
    await fleet.ok(["spawn", "a", "x", "--retry-delay", "1h", "--", "sh", "-c", "exit 75"]);
    await until(async () => (await fleet.agent("a")).state === "waiting");
    await fleet.ok(["update", "a", "--", "true"]);
    await fleet.ok(["wait", "a"]);
    await fleet.ok(["stop", "a"]);
    const [warning] = ofType(await fleet.ok(["send", "a", "y"]), "error");
    assertEquals([warning.level, warning.code], ["warn", "agent_halted"]);
  },
);
