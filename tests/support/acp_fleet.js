// Agents that are scripted_acp.js.
import { join } from "@std/path";
import { ROOT } from "./fleet.js";

/** Creates one that follows this script, with one attempt a message. */
export function spawnAcp(fleet, script, flags = [], name = "a") {
  const agent = [
    join(ROOT, "scripts/deno"),
    "run",
    "-A",
    "--no-config",
    join(ROOT, "tests/support/scripted_acp.js"),
  ];
  return fleet.ok([
    "spawn",
    name,
    "--runner",
    "acp",
    "--max-attempts",
    "1",
    ...flags,
    "--",
    ...agent,
    JSON.stringify(script),
  ]);
}

/** All that they have been sent. */
export const heard = (fleet) =>
  fleet.read("heard.jsonl").trim().split("\n").map((line) => JSON.parse(line));

/** An update with a piece of an answer. */
export const chunk = (text) => ({
  sessionUpdate: "agent_message_chunk",
  content: { type: "text", text },
});
