// Messages as users see them.
import { formatDuration } from "../../schemas/duration.ts";
import type { Message } from "../../schemas/mail.ts";
import type { TurnEnded } from "../../schemas/stream.ts";
import type { Recurrence } from "../util/recurrence.ts";
import { type Scope, selectInScope } from "./agents.ts";
import type { Details } from "./inserting.ts";
import { knownMessage, type MessageRow, pagesOf, selectForIds } from "./messages.ts";
import { type Bit, fromJson, type Sql, type Store } from "./store.ts";
import { storedTurn } from "./turns.ts";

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
  caused_by: number | null;
  details: string | null;
  due_at: number | null;
  answer_schema: string | null;
  rejection: string | null;
}

/** These go into a prompt's header, where a writer of a shared store must not add words. */
const oneWord = (column: string): string => column.replace(/[^\w./-]/g, "_");

/** Only these keys, so that a writer of a shared store cannot replace others. */
export function detailsOf({ caveats, data }: Details): Details {
  return { ...caveats && { caveats }, ...data !== undefined && { data } };
}

/** Messages as items, in the order given. `verified` is only a claim: the ledger has the last word. */
export async function messageItems(sql: Sql, ids: { id: number }[]): Promise<Message[]> {
  const rows = await selectForIds<WholeMessageRow>(
    sql,
    `SELECT messages.*, address FROM messages JOIN agents ON agents.id = agent_id
     WHERE messages.id IN {}`,
    ids,
  );
  const byId = new Map(rows.map((row) => [row.id, row]));
  const items: Message[] = [];
  for (const row of ids.flatMap(({ id }) => byId.get(id) ?? [])) {
    items.push(toItem(row));
    if (row.input_count > 0) items.at(-1)!.inputs = await inputsOf(sql, row);
  }
  return items;
}

/** One message, by an id as users give it. A write reads this first, since its text may be long. */
export function messageItem(store: Store, id: string): Promise<Message> {
  return store.read(async (sql) => (await messageItems(sql, [await knownMessage(sql, id)]))[0]!);
}

function toItem(row: WholeMessageRow): Message {
  const { every, cron, tz } = fromJson<Recurrence>(row.recurrence) ?? {};
  return {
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
    ...(row.about !== null && { about: String(row.about) }),
    ...(row.outcome !== null && { outcome: oneWord(row.outcome) as Message["outcome"] }),
    ...(row.reason !== null && { reason: JSON.parse(row.reason) }),
    ...(row.rejection !== null && { rejection: JSON.parse(row.rejection) }),
    ...(row.answer_schema !== null && { schema: JSON.parse(row.answer_schema) }),
    ...(row.details !== null && detailsOf(JSON.parse(row.details))),
    ...(row.caused_by !== null && { caused_by: String(row.caused_by) }),
    ...(row.due_at !== null && { due_at: new Date(row.due_at).toISOString() }),
    ...(every ? { every: formatDuration(every) } : cron && { cron, tz }),
  };
}

/** One message that a join waits for. */
export type Input = NonNullable<Message["inputs"]>[number];

async function inputsOf(sql: Sql, join: { id: number }): Promise<Input[]> {
  type Row = Record<"address" | "state", string> & Record<"result" | "item", string | null>;
  const rows = await sql.all<Row & { id: number }>(
    `SELECT input_id AS id, address, result, item, coalesce(inputs.state, messages.state) AS state
     FROM inputs LEFT JOIN messages ON messages.id = input_id WHERE message_id = ? ORDER BY number`,
    join.id,
  );
  return rows.map(({ id, address, state, result, item }) => ({
    answer: null,
    ...fromJson<Partial<Input>>(result),
    ...(item !== null && { item: JSON.parse(item) }),
    id: String(id),
    agent_instance_hierarchy: oneWord(address),
    state: oneWord(state) as Input["state"],
  }));
}

/** A message, and once a turn has settled it, that turn's end. */
export interface Opened {
  message: Message;
  ended: TurnEnded | null;
}

const ITS_TURN = `FROM turns WHERE turns.agent_id = messages.agent_id AND number = messages.turn
  AND messages.state IN ('done', 'dead')`;

/** The size of a row of `messages` with its answer. */
export const OPENED_SIZE = `size + coalesce((SELECT length(ended) ${ITS_TURN}), 0)`;

/** Messages with their answers. */
export async function opened(sql: Sql, ids: { id: number }[]): Promise<Opened[]> {
  const query = `SELECT id, (SELECT ended ${ITS_TURN}) AS ended FROM messages WHERE id IN {}`;
  const rows = await selectForIds<{ id: number; ended: string | null }>(sql, query, ids);
  const ends = new Map(
    rows.map(({ id, ended }) => [String(id), ended ? storedTurn(ended).ended : null]),
  );
  return (await messageItems(sql, ids)).map((message) => {
    const ended = ends.get(message.id) ?? null;
    if (ended && message.state === "done") message.answer = ended.result;
    if (ended?.data !== undefined && !("data" in message)) message.data = ended.data;
    if (ended?.caveats) message.caveats = [...message.caveats ?? [], ...ended.caveats];
    return { message, ended };
  });
}

/** One message, with its answer. */
export function openMessage(store: Store, id: string): Promise<Opened> {
  return store.read(async (sql) => (await opened(sql, [await knownMessage(sql, id)]))[0]!);
}

/** The mail of a scope in these states with its answers, oldest first, a page at a time. */
export async function* listMessages(
  store: Store,
  scope: Scope,
  states: Message["state"][],
): AsyncGenerator<Message[]> {
  const query = `SELECT id, ${OPENED_SIZE} AS size
    FROM messages WHERE agent_id = ? AND state IN (${states.map(() => "?")})`;
  const found = await store.read(async (sql) => {
    const agents = await selectInScope<{ id: number; address: string }>(sql, scope, "id, address");
    const all: { id: number; size: number }[][] = [];
    for (const agent of agents) all.push(await sql.all(query, agent.id, ...states));
    return all.flat().sort((a, b) => a.id - b.id);
  });
  for await (const page of openInPages(store, found)) {
    yield page.filter(({ state }) => states.includes(state));
  }
}

/** These messages with their answers, in the order given. Each `size` is an `OPENED_SIZE`. */
export async function* openInPages(
  store: Store,
  found: { id: number; size: number }[],
): AsyncGenerator<Message[]> {
  for (const page of pagesOf(found)) {
    const items = await store.read((sql) => opened(sql, page));
    yield items.map(({ message }) => message);
  }
}
