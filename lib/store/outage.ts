import type { AgentRecord } from "./agents.ts";

/** What to say of an agent that waits for its model's service. */
export function outageText({ address, waiting }: Pick<AgentRecord, "address" | "waiting">): string {
  return `The model's service of ${address} is down: ${waiting?.detail?.replace(/\.?$/, ".")} ` +
    "Its mail is kept, and is tried again by itself.";
}
