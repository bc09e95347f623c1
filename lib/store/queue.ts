// What people and agents do to mail that is already queued.
import { isWithin } from "../../schemas/address.ts";
import { badInput, refused } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import type { AgentRecord } from "./agent_record.ts";
import { agentById, agentInTurn, agentsWhere } from "./agents.ts";
import { handOver, leadingRun } from "./begin_turn.ts";
import { isInOldTurn } from "./fence.ts";
import { limitsIn } from "./limits.ts";
import { messageItem, messageItems } from "./message_items.ts";
import {
  countThatFit,
  isSettled,
  knownMessage,
  type MessageRow,
  messageRows,
  PAGE,
} from "./messages.ts";
import { dropOutstanding } from "./outstanding.ts";
import { openQuestionsAmong } from "./questions.ts";
import { failParked, settle } from "./settling.ts";
import type { Sql, Store } from "./store.ts";

type Reader = { address: string; turn: string | null };
type Room = { bytes: number; overhead: number; atLeastOne?: boolean };

/** Mail that a caller took. */
export interface Taken {
  messages: Message[];
  /** True if more is pending, which must wait for a turn of its own. */
  heldBack: boolean;
}

/**
 * Takes the caller's oldest pending mail. A mailbox's is then done; an agent's joins its open turn.
 * With `room`, only what fits in so many bytes is taken, each message costing `overhead` more.
 */
export async function takeMail(store: Store, caller: Reader, room?: Room): Promise<Taken> {
  for (;;) {
    // Texts may be long and the link slow, so they are read before the write lock is taken.
    const seen = await store.read(async (sql) => {
      const found = await mailToTake(sql, caller, room);
      return { ...found, items: await messageItems(sql, found.batch) };
    });
    if (seen.batch.length === 0) return { messages: [], heldBack: seen.heldBack };
    const messages = await store.write(async (tx) => {
      const { agent, batch } = await mailToTake(tx, caller, room);
      const changed = batch.findIndex(({ id, turn }, i) =>
        id !== seen.batch[i]?.id || turn !== seen.batch[i].turn
      );
      if (changed >= 0) batch.length = changed;
      if (!agent || batch.length === 0) return [];
      await handOver(tx, batch, agent.definition ? agent.turns : null);
      if (!agent.definition) await settle(tx, agent, batch, { state: "done" });
      const state: Message["state"] = agent.definition ? "in_turn" : "done";
      return seen.items.slice(0, batch.length)
        .map((item) => ({ ...item, state, attempt: item.attempt + 1 }));
    });
    if (messages.length > 0) return { messages, heldBack: false };
  }
}

async function mailToTake(
  sql: Sql,
  caller: Reader,
  room: Room | undefined,
): Promise<{ agent?: AgentRecord; batch: MessageRow[]; heldBack: boolean }> {
  const [agent] = await agentsWhere(sql, "address = ?", caller.address);
  if (!agent) return { batch: [], heldBack: false };
  if (agent.definition && (await agentInTurn(sql, caller.turn))?.id !== agent.id) {
    throw refused(
      "not_in_turn",
      `Cannot read the mail of ${agent.address}: only its own running turn may. ` +
        `Look at it with "rouse queue list ${agent.address}".`,
      agent.address,
    );
  }
  const queue = await messageRows(sql, agent, "pending", PAGE.messages);
  // Mail for a turn that is about to be cut, or that a fenced-off owner would settle, has the next.
  const isClosed = agent.interrupt || (agent.mayHaveOldOwner && isInOldTurn(agent));
  const isAlone = (await messageRows(sql, agent, "in_turn")).some((it) => it.has_schema);
  const free = isClosed || isAlone
    ? []
    : agent.definition
    ? leadingRun(queue, (await limitsIn(sql)).hops)
    : queue;
  const costs = free.map(({ size }) => ({ size: size + (room?.overhead ?? 0) }));
  const tooBig = room && !room.atLeastOne && costs[0] && costs[0].size > room.bytes;
  const batch = free.slice(0, tooBig ? 0 : countThatFit(costs, room?.bytes ?? PAGE.bytes));
  return { agent, batch, heldBack: batch.length === 0 && queue.length > 0 };
}

/** Withdraws a message that is waiting, for its sender or an ancestor of its sender. */
export async function withdraw(store: Store, caller: string, id: string): Promise<Message> {
  const item = await messageItem(store, id);
  return await store.write(async (tx) => {
    const message = await knownMessage(tx, id);
    if (!isWithin(message.sender, caller)) {
      throw refused(
        "not_permitted",
        `Cannot withdraw message ${id}: only its sender ${message.sender} or an ancestor may.`,
      );
    }
    // A question stays open after the person has read it.
    const questions = await openQuestionsAmong(tx, [message]);
    if (questions.length === 0 && (isSettled(message) || message.state === "in_turn")) {
      const problem = `Cannot withdraw message ${id}: it is ${message.state}, and not pending.`;
      throw badInput("not_pending", problem);
    }
    const reason = `Withdrawn by ${caller}.`;
    await settle(tx, (await agentById(tx, message.agent_id))!, [message], {
      state: "withdrawn",
      reason,
    });
    if (questions.length > 0) {
      await tx.run("DELETE FROM questions WHERE id = ?", message.id);
      await failParked(tx, await dropOutstanding(tx, "about", [message]), "withdrawn", reason);
    }
    return { ...item, state: "withdrawn", reason };
  });
}
