// Deciding what an owner does next, and opening a turn.
import type { Message } from "../../schemas/mail.ts";
import type { Waiting } from "../../schemas/stream.ts";
import { DRAINING, ranByOf } from "./agent_record.ts";
import { agentById, type AgentRecord, agentsWhere, type LogPosition } from "./agents.ts";
import { forgetDelays } from "./causes.ts";
import { switchVendor, vendorToUse } from "./fallback.ts";
import { AT_REST, haltAgent } from "./halting.ts";
import { type Limits, limitsIn, nextTurnAllowed, reasonToHold, ticketForSlot } from "./limits.ts";
import { messageItems } from "./message_items.ts";
import { countThatFit, type MessageRow, messageRows, updateMessages } from "./messages.ts";
import { FORMAT } from "./migrations.ts";
import { setState } from "./pauses.ts";
import { awaitPlace, fillPools } from "./pools.ts";
import { fromJson, type Sql, type Store, toJson, type Transaction } from "./store.ts";

/** What an owner is to do. */
export type Step =
  | { next: "leave" }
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
export async function beginTurn(store: Store, checked: AgentRecord, plan: TurnPlan): Promise<Step> {
  let batch: MessageRow[] = [];
  const step = await store.write(async (tx): Promise<Step> => {
    const agent = await agentById(tx, checked.id);
    if (!agent?.definition) return { next: "leave" };
    // An open turn is our own, from a commit whose outcome we never learnt.
    if (agent.turnId || toJson(agent.definition) !== toJson(checked.definition)) {
      return { next: "look_again" };
    }
    const queue = agent.halt
      ? []
      : await messageRows(tx, agent, "pending", agent.definition.batch_size);
    const [head] = queue;
    if (!head) {
      if (agent.draining) await setState(tx, agent, AT_REST);
      return { next: "leave" };
    }

    if (agent.pool && !agent.holdsPlace) {
      await awaitPlace(tx, agent);
      await fillPools(tx, [agent]);
      return { next: "look_again" };
    }

    const now = tx.now;
    const limits = await limitsIn(tx);
    const hold = await reasonToHold(tx, limits, agent, head, now);
    if (hold) {
      await haltAgent(tx, agent, "held", hold);
      return { next: "leave" };
    }
    const delay = await reasonToDelay(tx, limits, agent, head, now);
    if (delay) return await wait(tx, agent, delay, null);
    const vendor = vendorToUse(agent, now);
    if (vendor !== agent.vendors.current) {
      await switchVendor(tx, agent, vendor);
      return { next: "look_again" };
    }
    const [other] = await othersInConversation(tx, agent, "turn_id IS NOT NULL");
    if (other) {
      // If its owner has died, nobody else may ever end that turn.
      tx.wake(other.address);
      const detail = `${other.address} has a turn in the same conversation.`;
      return await wait(tx, agent, { reason: "slot", detail }, null);
    }
    const ticket = await ticketForSlot(tx, limits, agent, now);
    if (ticket !== null) return await wait(tx, agent, { reason: "slot" }, ticket);

    batch = await interruptedBatch(tx, agent, limits) ??
      (head.solo ? [head] : leadingRun(queue, limits.hops, head.excused === 1));
    batch.length = countThatFit(batch, plan.batchBytes);
    const opened = {
      turns: agent.turns + 1,
      turnId: plan.id,
      turn: {
        startedAt: now,
        epoch: agent.epoch,
        log: plan.log,
        format: FORMAT,
        ...agent.kind === "model" && ranByOf(agent.definition),
      },
    };
    await setState(tx, agent, {
      ...AT_REST,
      draining: DRAINING,
      interrupted_by: null,
      fence: agent.isFenced ? -opened.turns : null,
      slot: 1,
      turns: opened.turns,
      turn_id: plan.id,
      turn: toJson(opened.turn),
    });
    await handOver(tx, batch, opened.turns);
    return { next: "turn", agent: { ...agent, ...opened }, messages: [] };
  });
  // Texts may be long and the link slow, so they are read once the write lock is free again.
  if (step.next === "turn") step.messages = await store.read((sql) => messageItems(sql, batch));
  return step;
}

/** After an interruption, all the mail up to the message that caused it. */
async function interruptedBatch(
  sql: Sql,
  agent: AgentRecord,
  { hops }: Limits,
): Promise<MessageRow[] | undefined> {
  if (agent.interruptedBy === null) return;
  const queue = await messageRows(sql, agent, "pending");
  const batch = queue.slice(0, queue.findIndex(({ id }) => id === agent.interruptedBy) + 1);
  // One answer cannot be held to two schemas.
  if (batch.filter((it) => it.has_schema).length > 1) return;
  if (batch.length > 0 && batch.every((it) => it.excused || it.hops <= hops)) return batch;
}

/** The other models of the agent's host that have its continuation. A program's is its own affair. */
export async function othersInConversation(
  sql: Sql,
  { id, kind, host, continuation }: AgentRecord,
  condition = "1 = 1",
): Promise<AgentRecord[]> {
  if (kind !== "model" || continuation === null) return [];
  const same = "kind = 'model' AND continuation = ? AND host = ? AND id <> ?";
  return await agentsWhere(sql, `${condition} AND ${same}`, toJson(continuation), host, id);
}

/** The first messages that may share a turn: none is to be tried alone, or held by a limit. */
export function leadingRun(queue: MessageRow[], hops: number, excusedOnly = false): MessageRow[] {
  const end = queue.findIndex((m) => m.solo || (!m.excused && (excusedOnly || m.hops > hops)));
  return end < 0 ? queue : queue.slice(0, end);
}

/** Counts a hand-over of messages: to a turn, or with null to the reader of a mailbox. */
export function handOver(sql: Sql, batch: MessageRow[], turn: number | null): Promise<void> {
  const changes = `state = 'in_turn', attempt = attempt + 1, fence_attempt = attempt + 1, turn = ?,
    retry_at = NULL`;
  return updateMessages(sql, batch, changes, turn);
}

async function reasonToDelay(
  sql: Sql,
  limits: Limits,
  agent: AgentRecord,
  head: MessageRow,
  now: number,
): Promise<Omit<Waiting, "type"> | null> {
  const { lastTurn: last } = agent;
  // A last turn in the future shows that the clock was set back, by nobody knows how much.
  if (last && [last.started_at, last.ended_at].some((time) => Date.parse(time) > now)) {
    await forgetDelays(sql, agent);
  } else if (head.retry_at !== null && head.retry_at > now) {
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
  tx: Transaction,
  agent: AgentRecord,
  waiting: Omit<Waiting, "type">,
  ticket: number | null,
): Promise<Step> {
  // Write only a change: every write wakes this owner, which would then ask again.
  const hasChanged = toJson(waiting) !== toJson(agent.waiting) || ticket !== agent.ticket;
  if (hasChanged) {
    await setState(tx, agent, { draining: DRAINING, waiting: toJson(waiting), ticket });
  }
  return { next: "wait", waiting, ticket };
}
