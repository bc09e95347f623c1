// When each agent could not go on, and why. A row lasts until the agent's next row or turn.
import type { AgentRecord } from "./agents.ts";
import { fromJson, type Param, setColumns, type Transaction } from "./store.ts";

type Columns = Record<string, Param> & { halt?: string | null; waiting?: string | null };

/** Why an agent cannot go on, if it cannot. */
function pauseOf(
  { halt, waiting }: { halt: string | null; waiting: { reason: string } | null },
): string | null {
  return halt ?? waiting?.reason ?? null;
}

/** Sets columns of an agent, and notes it if they begin or end a wait or a halt. */
export async function setState(
  tx: Transaction,
  agent: AgentRecord,
  columns: Columns,
): Promise<void> {
  await setColumns(tx, "agents", agent.id, columns);
  const { halt = agent.halt, waiting } = columns;
  const reason = pauseOf({
    halt,
    waiting: waiting === undefined ? agent.waiting : fromJson(waiting),
  });
  if (reason === pauseOf(agent)) return;
  const insert = "INSERT INTO pauses (agent_id, began_at, reason) VALUES (?, ?, ?)";
  await tx.run(insert, agent.id, tx.now, reason);
}
