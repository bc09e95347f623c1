// During an upgrade: waiting for an owner of format 1 to leave an agent that it cannot run.
import type { AgentRecord } from "../store/agent_record.ts";
import { agentsWithWork } from "../store/agents.ts";
import { isInOldTurn } from "../store/fence.ts";
import { catchUpJoins } from "../store/joins.ts";
import { retryTransient } from "../store/transient.ts";
import { ticks } from "../util/bell.ts";
import { type AgentLock, hasOwner, tryAgentLock } from "./agent_lock.ts";
import type { Context } from "./context.ts";

/** The agent's lock as soon as it is free; or null once a newer owner has it, or no work is left. */
export async function standBy(
  context: Context,
  target: AgentRecord,
  over: AbortSignal,
): Promise<AgentLock | null> {
  const store = await context.store();
  for await (const _ of ticks([context.bell("changed")], over, 50)) {
    const [agent] = await retryTransient(
      over,
      () => agentsWithWork(store, { exactly: [target.address] }),
    );
    if (agent && isInOldTurn(agent) && hasOwner(context, agent)) continue;
    await retryTransient(over, () => catchUpJoins(store, target));
    if (agent?.id !== target.id || !agent.mayHaveOldOwner) break;
    const lock = await tryAgentLock(context, agent);
    if (lock) return lock;
  }
  return null;
}
