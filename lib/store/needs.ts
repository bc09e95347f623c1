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

/** The unread mail of one mailbox. */
export interface Backlog {
  address: string;
  count: number;
  /** When the first of it became due. */
  oldest: number;
}

/** Each mailbox that has mail besides open questions, by address. */
export function mailboxBacklogs(store: Store): Promise<Backlog[]> {
  return store.read((sql) =>
    sql.all<Backlog>(
      `SELECT address, count(*) AS count, min(coalesce(due_at, sent_at)) AS oldest
       FROM agents JOIN messages ON agent_id = agents.id AND messages.state = 'pending'
       WHERE agents.kind = 'mailbox' AND messages.id NOT IN (SELECT id FROM questions)
       GROUP BY address ORDER BY address`,
    )
  );
}
