import { assertEquals, assertStringIncludes } from "@std/assert";
import { fleetTest } from "../support/fleet.js";

fleetTest("an agent that resumes a blocked one at every notice comes to rest", async (fleet) => {
  await fleet.ok(["limits", "set", "hops=4"]);
  await fleet.spawn("boss", "grep -q blocked && rouse resume clerk || rouse send clerk go");
  const login = `#!/bin/sh\necho '{"type":"turn.failed","error":{"message":"status 401"}}'\n`;
  const cli = fleet.write("cli", login, 0o755);
  await fleet.ok(["spawn", "boss/clerk", "--runner=codex", `--program=${cli}`]);
  await fleet.ok(["send", "boss", "go"]);
  await fleet.quiet();
  assertStringIncludes((await fleet.ok(["inbox"])).at(-1).text, '"hops" of 4');
  assertEquals((await fleet.agent("boss/clerk")).turns, 2);
});
