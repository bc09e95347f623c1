// The one place where scheduled mail becomes pending.
import type { AgentRecord } from "./agent_record.ts";
import { agentById } from "./agents.ts";
import { messagesWhere, PLACE } from "./messages.ts";
import { scalar, setColumns, type Sql, type Transaction } from "./store.ts";

/**
 * Puts those of these messages at the back of their queues that wait for no time and no input any
 * more. `wake` is given the address of each recipient.
 */
export async function release(
  tx: Transaction,
  messages: { id: number }[],
  wake: (address: string) => void = tx.wake,
): Promise<void> {
  const awaited = "SELECT 1 FROM inputs WHERE message_id = messages.id AND awaited = 1";
  for (const { id } of messages) {
    const [message] = await messagesWhere(
      tx,
      `id = ? AND state = 'scheduled' AND fire_at IS NULL AND NOT EXISTS (${awaited})`,
      id,
    );
    if (!message) continue;
    const agent = (await agentById(tx, message.agent_id))!;
    const place = await placeAtBack(tx, agent);
    await setColumns(tx, "messages", id, { state: "pending", place });
    if (message.interrupts && (agent.turnId || agent.interruptedBy)) {
      await setColumns(tx, "agents", agent.id, { interrupt: +!!agent.turnId, interrupted_by: id });
      tx.ringHalted();
    }
    if (agent.definition) wake(agent.address);
  }
}

/** Null for an empty queue, in which its id will do. */
async function placeAtBack(sql: Sql, agent: AgentRecord): Promise<number | null> {
  const query = `SELECT ${PLACE} AS n FROM messages WHERE agent_id = ? AND state = ?
    ORDER BY ${PLACE} DESC LIMIT 1`;
  const last = Math.max(
    await scalar(sql, query, agent.id, "pending"),
    await scalar(sql, query, agent.id, "in_turn"),
  );
  return last > 0 ? last + 1 : null;
}
