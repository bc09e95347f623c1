// Mail that waits for the person, as the overview asks for it.
import type { FailedInput } from "./joins.ts";
import { OPENED_SIZE } from "./message_items.ts";
import { scalar, type Store } from "./store.ts";

/** Each scheduled join that has a failed input, with the first of those and its recipient. */
export async function stuckJoins(store: Store): Promise<(FailedInput & { address: string })[]> {
  const rows = await store.read((sql) =>
    sql.all<FailedInput & { address: string }>(
      `SELECT message_id AS id, input_id, inputs.state, agents.address
       FROM inputs JOIN messages ON messages.id = message_id JOIN agents ON agents.id = agent_id
       WHERE awaited = 1 AND inputs.state IS NOT NULL AND messages.state = 'scheduled'
       ORDER BY message_id, number`,
    )
  );
  return rows.filter(({ id }, i) => id !== rows[i - 1]?.id);
}

/** How much mail a mailbox has besides open questions, and the newest `most` of it, oldest first. */
export function unreadMail(
  store: Store,
  mailbox: { id: number },
  most: number,
): Promise<{ count: number; newest: { id: number; size: number }[] }> {
  const unread = `FROM messages WHERE agent_id = ? AND state = 'pending'
    AND id NOT IN (SELECT id FROM questions)`;
  return store.read(async (sql) => ({
    count: await scalar(sql, `SELECT count(*) AS n ${unread}`, mailbox.id),
    newest: (await sql.all<{ id: number; size: number }>(
      `SELECT id, ${OPENED_SIZE} AS size ${unread} ORDER BY id DESC LIMIT ${most}`,
      mailbox.id,
    )).reverse(),
  }));
}
