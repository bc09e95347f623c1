// The agents of a map are a pool, of which only so many hold a place at once. The mail of one that
// waits for a place is scheduled, so it costs no process.
import { type AgentRecord, agentsWhere, HAS_WORK } from "./agents.ts";
import { type MessageRow, messagesWhere, selectForIds } from "./messages.ts";
import { release } from "./releasing.ts";
import { scalar, setColumns, type Sql, type Store, type Transaction } from "./store.ts";

const HOLDS = "pool = ? AND pool_state = 'holds'";

/** Has the pending mail of an agent wait for a place in its pool, unless it is using one. */
export async function awaitPlace(tx: Transaction, agent: { id: number }): Promise<void> {
  const waits = await tx.run(
    `UPDATE agents SET pool_state = 'waits'
     WHERE id = ? AND pool IS NOT NULL AND coalesce(pool_state, '') <> 'holds'`,
    agent.id,
  );
  if (!waits) return;
  const pending = "agent_id = ? AND state = 'pending'";
  await tx.run(`UPDATE messages SET state = 'scheduled' WHERE ${pending}`, agent.id);
}

/** The first of a pool's agents that could take a place. */
export async function nextInPool(sql: Sql, pool: string): Promise<AgentRecord | undefined> {
  const waits = "pool = ? AND pool_state = 'waits' AND halt IS NULL ORDER BY id LIMIT 1";
  return (await agentsWhere(sql, waits, pool))[0];
}

/** In these agents' pools, gives the places of those that have no work to the first that wait. */
export async function fillPools(tx: Transaction, agents: { pool: string | null }[]): Promise<void> {
  for (const pool of new Set(agents.flatMap((it) => it.pool ?? []))) {
    const isIdle = `turn_id IS NULL AND NOT (${HAS_WORK})`;
    await tx.run(`UPDATE agents SET pool_state = NULL WHERE ${HOLDS} AND ${isIdle}`, pool);
    let held = await scalar(tx, `SELECT count(*) AS n FROM agents WHERE ${HOLDS}`, pool);
    for (let next; (next = await nextInPool(tx, pool)) && held < next.poolSize!;) {
      const mail = await messagesWhere(tx, "agent_id = ? AND state = 'scheduled'", next.id);
      const due = mail.filter((it) => it.fire_at === null);
      await release(tx, due);
      const hasWork = (await agentsWhere(tx, `id = ? AND ${HAS_WORK}`, next.id)).length > 0;
      await setColumns(tx, "agents", next.id, { pool_state: hasWork ? "holds" : null });
      if (hasWork) held++;
    }
  }
}

/** Those recipients of this mail that wait for a place. */
export function waitingForPlace(
  sql: Sql,
  mail: MessageRow[],
): Promise<{ id: number; pool: string; halt: string | null }[]> {
  const query = "SELECT id, pool, halt FROM agents WHERE id IN {} AND pool_state = 'waits'";
  const scheduled = mail.filter((it) => it.state === "scheduled" && it.fire_at === null);
  return selectForIds(sql, query, scheduled.map((it) => ({ id: it.agent_id })));
}

/** The addresses of the agents that hold a pool's places. */
export async function placeHolders(store: Store, pool: string): Promise<string[]> {
  return (await store.read((sql) => agentsWhere(sql, HOLDS, pool))).map(({ address }) => address);
}

/** The mail that keeps a pool's places taken. */
export function mailInPlaces(sql: Sql, pool: string): Promise<MessageRow[]> {
  const holders = `SELECT id FROM agents WHERE ${HOLDS}`;
  return messagesWhere(sql, `agent_id IN (${holders}) AND state IN ('pending', 'in_turn')`, pool);
}
