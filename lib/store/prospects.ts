// What scheduled and parked mail is waiting for, however far down.
import type { Question } from "../../schemas/mail.ts";
import { type AgentRecord, type AgentRow, toRecord } from "./agent_record.ts";
import { agentById, agentsIn, type Scope } from "./agents.ts";
import { FAILED_INPUTS, type FailedInput } from "./joins.ts";
import {
  isSettled,
  knownMessage,
  type MessageRow,
  messagesByIds,
  messagesWhere,
  selectForIds,
} from "./messages.ts";
import { mailInPlaces, waitingForPlace } from "./pools.ts";
import { openQuestionsAmong } from "./questions.ts";
import type { Sql, Store } from "./store.ts";

/** All that stands between some messages and their being settled. */
export interface Prospects {
  /** Those messages, and every unsettled one that they wait for. */
  messages: MessageRow[];
  /** The agents that have to run some of it. */
  agents: AgentRecord[];
  /** The agents that have some of it parked, or were halted while it waited for a place. */
  parkedAt: AgentRecord[];
  questions: Question[];
  failed: FailedInput[];
}

/** Follows joins to their inputs, parked mail to what it has outstanding, and a map's to its places. */
export async function prospectsOf(sql: Sql, start: MessageRow[]): Promise<Prospects> {
  const seen = new Map<number, MessageRow>();
  const questions = new Map<string, Question>();
  const failed: FailedInput[] = [];
  const haltedInLine: number[] = [];
  for (let level = start; level.length > 0;) {
    level = level.filter((it) => !seen.has(it.id) && !isSettled(it));
    for (const message of level) seen.set(message.id, message);
    const joins = level.filter((it) => it.state === "scheduled" && it.input_count > 0);
    failed.push(...await selectForIds<FailedInput>(sql, `${FAILED_INPUTS} LIMIT 10`, joins));
    const inputs = await selectForIds<{ id: number }>(
      sql,
      "SELECT input_id AS id FROM inputs WHERE message_id IN {} AND awaited = 1",
      joins,
    );
    const outstanding = await selectForIds<{ id: number }>(
      sql,
      "SELECT coalesce(reply_id, about) AS id FROM outstanding WHERE message_id IN {}",
      level.filter(({ state }) => state === "parked"),
    );
    for (const it of await openQuestionsAmong(sql, outstanding)) questions.set(it.id, it);
    const mail = outstanding.filter(({ id }) => !questions.has(String(id)));
    const queued = await waitingForPlace(sql, level);
    level = await messagesByIds(sql, [...inputs, ...mail]);
    for (const { id, halt } of queued) if (halt) haltedInLine.push(id);
    for (const pool of new Set(queued.flatMap((it) => it.halt ? [] : it.pool))) {
      level.push(...await mailInPlaces(sql, pool));
    }
  }
  const messages = [...seen.values()];
  const agentsWith = async (states: string[], more: number[] = []): Promise<AgentRecord[]> => {
    const recipients = messages.filter((it) => states.includes(it.state)).map((it) => it.agent_id);
    const ids = new Set([...recipients, ...more]);
    const query = "SELECT * FROM agents WHERE id IN {} AND kind <> 'mailbox'";
    return (await selectForIds<AgentRow>(sql, query, [...ids].map((id) => ({ id })))).map(toRecord);
  };
  return {
    messages,
    agents: await agentsWith(["pending", "in_turn"]),
    parkedAt: await agentsWith(["parked"], haltedInLine),
    questions: [...questions.values()],
    failed,
  };
}

/** The parked mail of a scope, and its joins that wait for no time. */
export async function waitingMail(sql: Sql, scope: Scope): Promise<MessageRow[]> {
  const waits = "state IN ('parked', 'scheduled') AND fire_at IS NULL";
  const some = `EXISTS (SELECT 1 FROM messages WHERE agent_id = agents.id AND ${waits})`;
  const mail: MessageRow[][] = [];
  for (const { id } of await agentsIn(sql, scope, some)) {
    mail.push(await messagesWhere(sql, `agent_id = ? AND ${waits}`, id));
  }
  return mail.flat();
}

/** A message, its recipient, and what it waits for. */
export function locateWithProspects(
  store: Store,
  id: string,
): Promise<{ row: MessageRow; agent: AgentRecord; prospects: Prospects }> {
  return store.read(async (sql) => {
    const row = await knownMessage(sql, id);
    const agent = (await agentById(sql, row.agent_id))!;
    return { row, agent, prospects: await prospectsOf(sql, [row]) };
  });
}
