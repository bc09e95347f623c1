// Whether a CLI has our tools, judged before its model is asked.
import type { Exchange, Verdict } from "./exchange.ts";
import type { TurnTools } from "./runner.ts";

/** The verdict on a turn whose CLI could not connect to our tools. */
export function toolsUnready(cause: string): Verdict {
  return {
    outcome: "unready",
    reason: `The agent's CLI did not connect to rouse's tools: ${cause}`,
  };
}

/** Notes that the turn runs without our tools, since its CLI never asked for them. */
export function toolsExcluded(exchange: Exchange): void {
  exchange.caveats.add(
    "It ran without rouse's tools: its CLI's settings or arguments exclude the MCP server \"rouse\".",
  );
}

/** For a CLI that has started and does not say how that went. Ends a turn that is not to go on. */
export function checkTools(exchange: Exchange, { state }: TurnTools): boolean {
  if (state === "silent") toolsExcluded(exchange);
  if (state === "greeted") exchange.conclude(toolsUnready("it never got their list."), 0);
  return state !== "greeted";
}
