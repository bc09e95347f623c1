// Deciding what an owner does next, and opening a turn.
import type { Message } from "../../schemas/mail.ts";
import type { Waiting } from "../../schemas/stream.ts";
import { agentById, type AgentRecord, type LogPosition } from "./agents.ts";
import { AT_REST, haltAgent } from "./halting.ts";
import { type Limits, limitsIn, nextTurnAllowed, reasonToHold, ticketForSlot } from "./limits.ts";
import { countThatFit, messageItems, type MessageRow, messageRows } from "./messages.ts";
import { fromJson, setColumns, type Sql, type Store, toJson } from "./store.ts";

/** What an owner is to do. */
export type Step =
  | { next: "leave"; wake: string[] }
  | { next: "wait"; waiting: Omit<Waiting, "type">; ticket: number | null }
  /** The agent was updated since the owner read it, and must be checked again. */
  | { next: "look_again" }
  | { next: "turn"; agent: AgentRecord; messages: Message[] };

/** What the owner brings to a turn. */
export interface TurnPlan {
  id: string;
  batchBytes: number;
  log: LogPosition;
}

/** Takes the next batch and opens a turn, unless something says not yet. The caller has the lock. */
export function beginTurn(store: Store, checked: AgentRecord, plan: TurnPlan): Promise<Step> {
  return store.write(async (sql): Promise<Step> => {
    const agent = await agentById(sql, checked.id);
    if (!agent?.definition) return { next: "leave", wake: [] };
    // An open turn is our own, from a commit whose outcome we never learnt.
    if (agent.turnId || toJson(agent.definition) !== toJson(checked.definition)) {
      return { next: "look_again" };
    }
    const queue = agent.halt
      ? []
      : await messageRows(sql, agent, "pending", agent.definition.batch_size);
    const [head] = queue;
    if (!head) {
      if (agent.draining) await setColumns(sql, "agents", agent.id, AT_REST);
      return { next: "leave", wake: [] };
    }

    const now = store.now();
    const limits = await limitsIn(sql);
    const hold = await reasonToHold(sql, limits, agent, head, now);
    if (hold) return { next: "leave", wake: await haltAgent(sql, store, agent, "held", hold) };
    const delay = await reasonToDelay(sql, limits, agent, head, now);
    if (delay) return await wait(sql, agent, delay, null);
    const ticket = await ticketForSlot(sql, limits, agent, now);
    if (ticket !== null) return await wait(sql, agent, { reason: "slot" }, ticket);

    const batch = head.solo ? [head] : leadingRun(queue, limits.hops, head.excused === 1);
    batch.length = countThatFit(batch, plan.batchBytes);
    const opened = {
      turns: agent.turns + 1,
      turnId: plan.id,
      turn: { startedAt: now, epoch: agent.epoch, log: plan.log },
    };
    await setColumns(sql, "agents", agent.id, {
      ...AT_REST,
      draining: 1,
      slot: 1,
      turns: opened.turns,
      turn_id: plan.id,
      turn: toJson(opened.turn),
    });
    const messages = await handOver(sql, agent, batch, "in_turn", opened.turns);
    return { next: "turn", agent: { ...agent, ...opened }, messages };
  });
}

/** The first messages that may share a turn: none is to be tried alone, or held by a limit. */
export function leadingRun(queue: MessageRow[], hops: number, excusedOnly = false): MessageRow[] {
  const end = queue.findIndex((m) => m.solo || (!m.excused && (excusedOnly || m.hops > hops)));
  return end < 0 ? queue : queue.slice(0, end);
}

/** Counts a hand-over of an agent's oldest pending messages, and returns them as handed over. */
export async function handOver(
  sql: Sql,
  agent: AgentRecord,
  batch: MessageRow[],
  state: "in_turn" | "done",
  turn: number | null,
  settledAt: number | null = null,
): Promise<Message[]> {
  if (batch.length === 0) return [];
  await sql.run(
    `UPDATE messages SET state = ?, attempt = attempt + 1, turn = ?, settled_at = ?, retry_at = NULL
     WHERE agent_id = ? AND state = 'pending' AND id <= ?`,
    state,
    turn,
    settledAt,
    agent.id,
    batch.at(-1)!.id,
  );
  return await messageItems(sql, batch);
}

async function reasonToDelay(
  sql: Sql,
  limits: Limits,
  agent: AgentRecord,
  head: MessageRow,
  now: number,
): Promise<Omit<Waiting, "type"> | null> {
  if (head.retry_at !== null && head.retry_at > now) {
    const [row] = await sql.all<{ reason: string }>(
      "SELECT reason FROM messages WHERE id = ?",
      head.id,
    );
    const detail = fromJson<string>(row!.reason) ?? undefined;
    return { reason: head.retry_why!, until: new Date(head.retry_at).toISOString(), detail };
  }
  const allowedAt = await nextTurnAllowed(sql, limits, agent, now);
  if (allowedAt === null) return null;
  const detail = `It has reached the limit "turns_per_hour" of ${limits.turns_per_hour}.`;
  return { reason: "rate_limit", until: new Date(allowedAt).toISOString(), detail };
}

async function wait(
  sql: Sql,
  agent: AgentRecord,
  waiting: Omit<Waiting, "type">,
  ticket: number | null,
): Promise<Step> {
  // Writing only news keeps a waiting owner from ringing its own bell.
  const isNews = toJson(waiting) !== toJson(agent.waiting) || ticket !== agent.ticket;
  if (isNews) {
    await setColumns(sql, "agents", agent.id, { draining: 1, waiting: toJson(waiting), ticket });
  }
  return { next: "wait", waiting, ticket };
}
