// Filters that never end.
import { assertEquals, assertMatch } from "@std/assert";
import { awaitFile, fleetTest, until } from "../support/fleet.js";

const ENDLESS = ["--jq", "last(repeat(1))"];

fleetTest(
  "an endless filter yields to --timeout, and without one to its own limit",
  async (fleet) => {
    const [timed, left] = await Promise.all([
      fleet.run(["whoami", ...ENDLESS, "--timeout", "1s"]),
      fleet.run(["whoami", ...ENDLESS]),
    ]);
    assertEquals(timed.items.map(({ code }) => code), ["timeout"]);
    assertEquals(left.items.map(({ code, fatal }) => [code, fatal]), [["jq_failed", true]]);
    assertMatch(left.items[0].message, /ran for 10 s/);
  },
);

fleetTest("an endless filter holds up no turn, and SIGTERM frees the lock", async (fleet) => {
  await fleet.spawn("a", `touch started; ${awaitFile("go")}`);
  await fleet.ok(["enqueue", "a", "x"]);
  const stream = fleet.start(["deliver", "--stream", ...ENDLESS]);
  await until(() => fleet.read("started") !== null);
  stream.kill("SIGTERM");
  const { code, items } = await stream.done;
  assertEquals([code, items.at(-1).code], [143, "interrupted"]);
  fleet.write("go", "");
  assertEquals((await fleet.ok(["deliver", "--stream"]))[0].type, "AgentSpawned");
  assertEquals((await fleet.mail()).map(({ state }) => state), ["done"]);
});
