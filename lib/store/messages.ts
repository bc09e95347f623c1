// Reading messages.
import { badInput } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import type { TurnEnded } from "../../schemas/stream.ts";
import { agentById, type AgentRecord, type Scope, selectInScope } from "./agents.ts";
import { type Bit, first, fromJson, type Param, type Sql, type Store } from "./store.ts";

/** What decides a message's way, without its text. */
export interface MessageRow {
  id: number;
  agent_id: number;
  state: Message["state"];
  sender: string;
  size: number;
  hops: number;
  notify: Bit;
  about: number | null;
  failures: number;
  setbacks: number;
  solo: Bit;
  excused: Bit;
  retry_at: number | null;
  retry_why: "retry" | "rate_limit" | null;
  turn: number | null;
}

/** A whole row of `messages`, with its recipient. Users' text is JSON. */
interface WholeMessageRow extends MessageRow {
  address: string;
  text: string;
  sent_at: number;
  attempt: number;
  verified: Bit;
  locator: string | null;
  replace_key: string | null;
  outcome: string | null;
  reason: string | null;
}

const ROW_COLUMNS =
  `id, agent_id, state, sender, size, hops, notify, about, failures, setbacks, solo,
  excused, retry_at, retry_why, turn`;

/** The messages for which a condition on `messages` holds, oldest first. */
export function messagesWhere(
  sql: Sql,
  condition: string,
  ...params: Param[]
): Promise<MessageRow[]> {
  return sql.all(`SELECT ${ROW_COLUMNS} FROM messages WHERE ${condition} ORDER BY id`, ...params);
}

/** An agent's oldest messages in a state. */
export function messageRows(
  sql: Sql,
  agent: { id: number },
  state: Message["state"],
  most: number = Number.MAX_SAFE_INTEGER,
): Promise<MessageRow[]> {
  const query = `SELECT ${ROW_COLUMNS} FROM messages WHERE agent_id = ? AND state = ?`;
  // SQLite compiles a statement again each time that a bare LIMIT is bound.
  return sql.all(`${query} ORDER BY id LIMIT CAST(? AS BIGINT)`, agent.id, state, most);
}

/** The row of the message with an id as users give it; an error if there is none. */
export async function knownMessage(sql: Sql, id: string): Promise<MessageRow> {
  const found = /^[1-9]\d{0,14}$/.test(id) &&
    await first<MessageRow>(sql, `SELECT ${ROW_COLUMNS} FROM messages WHERE id = ?`, Number(id));
  if (found) return found;
  throw badInput(
    "unknown_message",
    `There is no message ${JSON.stringify(id)}; it may have been pruned, or removed with its ` +
      'agent. See "rouse queue list --state all".',
  );
}

/** Applies the `SET` clause to these messages. */
export async function updateMessages(
  sql: Sql,
  messages: { id: number }[],
  changes: string,
  ...params: Param[]
): Promise<void> {
  for (const ids of idLists(messages)) {
    await sql.run(
      `UPDATE messages SET ${changes} WHERE id IN (${ids.map(() => "?")})`,
      ...params,
      ...ids,
    );
  }
}

/** The ids, in lists that are short enough for one statement. */
function* idLists(messages: { id: number }[]): Generator<number[]> {
  for (let at = 0; at < messages.length; at += 100) {
    yield messages.slice(at, at + 100).map(({ id }) => id);
  }
}

/** How many of the first messages fit in `bytes`: at least one. */
export function countThatFit(messages: { size: number }[], bytes: number): number {
  const over = messages.findIndex(({ size }) => (bytes -= size) < 0);
  return over < 0 ? messages.length : Math.max(over, 1);
}

/** These go into a prompt's header, where a writer of a shared store must not add words. */
const oneWord = (column: string): string => column.replace(/[^\w./-]/g, "_");

/** Messages as items. `verified` is only what the sender claimed: the ledger has the last word. */
export async function messageItems(sql: Sql, ids: { id: number }[]): Promise<Message[]> {
  const items: Message[] = [];
  for (const some of idLists(ids)) {
    const rows = await sql.all<WholeMessageRow>(
      `SELECT messages.*, address FROM messages JOIN agents ON agents.id = agent_id
       WHERE messages.id IN (${some.map(() => "?")}) ORDER BY messages.id`,
      ...some,
    );
    items.push(...rows.map((row): Message => ({
      type: "Message",
      id: String(row.id),
      from: oneWord(row.sender),
      agent_instance_hierarchy: row.address,
      text: JSON.parse(row.text),
      sent_at: new Date(row.sent_at).toISOString(),
      attempt: row.attempt,
      verified: row.verified === 1,
      locator: fromJson(row.locator),
      state: row.state,
      ...(row.replace_key !== null && { key: JSON.parse(row.replace_key) }),
      ...(row.about !== null &&
        { about: String(row.about), outcome: oneWord(row.outcome ?? "") as Message["outcome"] }),
      ...(row.reason !== null && { reason: JSON.parse(row.reason) }),
    })));
  }
  return items;
}

/** A message's row, with its recipient. */
export function locateMessage(
  store: Store,
  id: string,
): Promise<{ row: MessageRow; agent: AgentRecord }> {
  return store.read(async (sql) => {
    const row = await knownMessage(sql, id);
    return { row, agent: (await agentById(sql, row.agent_id))! };
  });
}

/** A message, and once a turn has settled it, that turn's end. */
export function openMessage(
  store: Store,
  id: string,
): Promise<{ message: Message; ended: TurnEnded | null }> {
  return store.read(async (sql) => {
    const row = await knownMessage(sql, id);
    const message = (await messageItems(sql, [row]))[0]!;
    const query = "SELECT ended FROM turns WHERE agent_id = ? AND number = ?";
    const turn = message.state === "done"
      ? await first<{ ended: string }>(sql, query, row.agent_id, row.turn)
      : undefined;
    return { message, ended: fromJson(turn?.ended ?? null) };
  });
}

/** How much mail is held in memory at once. */
export const PAGE = { messages: 1000, bytes: 16 << 20 } as const;

/** The mail of a scope in these states, oldest first, a page at a time. */
export async function* listMessages(
  store: Store,
  scope: Scope,
  states: Message["state"][],
  settledSince?: number,
): AsyncGenerator<Message[]> {
  const found = await store.read(async (sql) => {
    const all: { id: number; size: number }[][] = [];
    for (
      const agent of await selectInScope<{ id: number; address: string }>(sql, scope, "id, address")
    ) {
      all.push(
        await sql.all(
          `SELECT id, size FROM messages WHERE agent_id = ? AND state IN (${states.map(() => "?")})
         AND coalesce(settled_at, 0) >= ?`,
          agent.id,
          ...states,
          settledSince ?? 0,
        ),
      );
    }
    return all.flat().sort((a, b) => a.id - b.id);
  });
  for (let at = 0; at < found.length;) {
    const page = found.slice(at, at + PAGE.messages);
    page.length = countThatFit(page, PAGE.bytes);
    at += page.length;
    const items = await store.read((sql) => messageItems(sql, page));
    yield items.filter((message) => states.includes(message.state));
  }
}
