// What a delivery is asked for, and what it answers.
import type { AgentActive, AgentSpawned } from "../../schemas/agents.ts";
import type { ErrorItem } from "../../schemas/stream.ts";

/** Follows the last resolution of a delivery. */
export const MARKER = "AllAgentsActive" as const;

/** What became of one target. */
export type Resolution = AgentActive | AgentSpawned | ErrorItem;

/** What to deliver, and how. */
export interface Order {
  /** These absolute addresses; or with null, the caller's strict descendants. */
  only: string[] | null;
  watch: boolean;
}
