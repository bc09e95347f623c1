import type { AgentRecord } from "../store/agents.ts";
import type { Store } from "../store/store.ts";

/** Whether this is the agent's home host. A store of one machine outlasts a change of its name. */
export function isHere(store: Store, agent: AgentRecord): boolean {
  return !store.shared || agent.host === store.host;
}
