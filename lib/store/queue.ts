// What people and agents do to mail that is already queued.
import { isWithin } from "../../schemas/address.ts";
import { badInput, refused, type RouseError } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import { agentById, agentInTurn, agentsWhere } from "./agents.ts";
import { handOver, leadingRun } from "./begin_turn.ts";
import { limitsIn } from "./limits.ts";
import { countThatFit, knownMessage, messageItems, messageRows, PAGE } from "./messages.ts";
import { notify } from "./notices.ts";
import { hopsFrom } from "./sending.ts";
import { setColumns, type Store, toJson } from "./store.ts";

/** Mail that a caller took. */
export interface Taken {
  messages: Message[];
  /** The addresses that notices went to. */
  wake: string[];
  /** True if more is pending, which must wait for a turn of its own. */
  heldBack: boolean;
}

/**
 * Takes the caller's oldest pending mail. A mailbox's is then done; an agent's joins its open turn.
 * With `room`, only what fits in so many bytes is taken, each message costing `overhead` more.
 */
export function takeMail(
  store: Store,
  caller: { address: string; turn: string | null },
  room?: { bytes: number; overhead: number; atLeastOne?: boolean },
): Promise<Taken> {
  return store.write(async (sql) => {
    const [agent] = await agentsWhere(sql, "address = ?", caller.address);
    if (!agent) return { messages: [], wake: [], heldBack: false };
    if (agent.definition && (await agentInTurn(sql, caller.turn))?.id !== agent.id) {
      throw refused(
        "not_in_turn",
        `Cannot read the mail of ${agent.address}: only its own running turn may. ` +
          `Look at it with "rouse queue list ${agent.address}".`,
        agent.address,
      );
    }
    const queue = await messageRows(sql, agent, "pending", PAGE.messages);
    const free = agent.definition ? leadingRun(queue, (await limitsIn(sql)).hops) : queue;
    const costs = free.map(({ size }) => ({ size: size + (room?.overhead ?? 0) }));
    const tooBig = room && !room.atLeastOne && costs[0] && costs[0].size > room.bytes;
    const batch = free.slice(0, tooBig ? 0 : countThatFit(costs, room?.bytes ?? PAGE.bytes));
    const heldBack = batch.length === 0 && queue.length > 0;
    if (agent.definition) {
      return {
        messages: await handOver(sql, agent, batch, "in_turn", agent.turns),
        wake: [],
        heldBack,
      };
    }
    const messages = await handOver(sql, agent, batch, "done", null, store.now());
    return { messages, wake: await notify(sql, store, agent, batch, "done", null), heldBack };
  });
}

function wrongState(action: string, id: string, is: string, must: string): RouseError {
  return badInput(`not_${must}`, `Cannot ${action} message ${id}: it is ${is}, and not ${must}.`);
}

/** Withdraws a pending message, for its sender or an ancestor of its sender. */
export function withdraw(store: Store, caller: string, id: string): Promise<Message> {
  return store.write(async (sql) => {
    const message = await knownMessage(sql, id);
    if (!isWithin(message.sender, caller)) {
      throw refused(
        "not_permitted",
        `Cannot withdraw message ${id}: only its sender ${message.sender} or an ancestor may.`,
      );
    }
    if (message.state !== "pending") throw wrongState("withdraw", id, message.state, "pending");
    await setColumns(sql, "messages", message.id, {
      state: "withdrawn",
      settled_at: store.now(),
      reason: toJson(`Withdrawn by ${caller}.`),
    });
    return (await messageItems(sql, [message]))[0]!;
  });
}

/** Queues a dead message again, for whoever is at or above its sender or its recipient. */
export function retryMessage(
  store: Store,
  caller: string,
  id: string,
  turn: string | null = null,
): Promise<Message> {
  return store.write(async (sql) => {
    const message = await knownMessage(sql, id);
    const recipient = (await agentById(sql, message.agent_id))!.address;
    if (!isWithin(message.sender, caller) && !isWithin(recipient, caller)) {
      throw refused(
        "not_permitted",
        `Cannot retry message ${id}: only ${message.sender}, ${recipient} or an ancestor may.`,
      );
    }
    if (message.state !== "dead") throw wrongState("retry", id, message.state, "dead");
    const afresh = { state: "pending", settled_at: null, failures: 0, setbacks: 0 };
    // As for a send, or a turn could retry at each notice of death for ever.
    const chain = { hops: await hopsFrom(sql, turn), excused: 0 };
    await setColumns(sql, "messages", message.id, { ...afresh, ...chain });
    return (await messageItems(sql, [message]))[0]!;
  });
}
