// Queueing dead mail again.
import { isWithin } from "../../schemas/address.ts";
import { badInput, refused } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import { agentById, agentsIn, subtree } from "./agents.ts";
import { delegate, mailUntilDone } from "./delegating.ts";
import { originOf, type Sender } from "./drafts.ts";
import { reopenInput } from "./joins.ts";
import { messageItem } from "./message_items.ts";
import { knownMessage, type MessageRow, messagesWhere, updateMessages } from "./messages.ts";
import { awaitAgain } from "./outstanding.ts";
import { awaitPlace, fillPools } from "./pools.ts";
import type { Store, Transaction } from "./store.ts";

type Caller = Pick<Sender, "address" | "turn">;

/** Makes dead messages pending again. It wakes nobody. */
export async function revive(
  tx: Transaction,
  caller: Caller,
  messages: { id: number }[],
): Promise<void> {
  const afresh = "state = 'pending', settled_at = NULL, failures = 0, setbacks = 0";
  // As for a send, or a turn could retry at each notice of death for ever.
  const { hops } = await originOf(tx, caller.turn);
  await updateMessages(tx, messages, `${afresh}, hops = ?, excused = 0`, hops);
  const delegating = await mailUntilDone(tx, caller);
  for (const message of messages) {
    await reopenInput(tx, message);
    await awaitAgain(tx, message.id);
    await delegate(tx, delegating, message.id);
  }
}

/** Queues a dead message again and wakes its agent, for whoever is at or above its sender or its recipient. */
export async function retryMessage(
  store: Store,
  caller: string,
  id: string,
  turn: string | null = null,
): Promise<Message> {
  const item = await messageItem(store, id);
  return await store.write(async (tx) => {
    const message = await knownMessage(tx, id);
    const recipient = (await agentById(tx, message.agent_id))!.address;
    if (!isWithin(message.sender, caller) && !isWithin(recipient, caller)) {
      throw refused(
        "not_permitted",
        `Cannot retry message ${id}: only ${message.sender}, ${recipient} or an ancestor may.`,
      );
    }
    if (message.state !== "dead") {
      throw badInput(
        "not_dead",
        `Cannot retry message ${id}: it is ${message.state}, and not dead.`,
      );
    }
    if (message.recurrence) {
      throw badInput("is_recurring", `Cannot retry message ${id}: it was recurring. Send it anew.`);
    }
    await revive(tx, { address: caller, turn }, [message]);
    tx.wake(recipient);
    return { ...item, state: "pending" };
  });
}

/** As `retryMessage`, for all the dead mail of a subtree that the caller may retry. */
export function retryDead(store: Store, caller: Caller, top: string): Promise<MessageRow[]> {
  const dead = "state = 'dead' AND recurrence IS NULL";
  const hasDead = `EXISTS (SELECT 1 FROM messages WHERE agent_id = agents.id AND ${dead})`;
  return store.write(async (tx) => {
    const retried: MessageRow[][] = [];
    const agents = await agentsIn(tx, subtree(top, true), hasDead);
    for (const { id, address, pool } of agents) {
      const mail = (await messagesWhere(tx, `agent_id = ? AND ${dead}`, id))
        .filter(({ sender }) => [sender, address].some((it) => isWithin(it, caller.address)));
      retried.push(mail);
      if (mail.length > 0 && !pool) tx.wake(address);
    }
    const all = retried.flat().sort((a, b) => a.id - b.id);
    await revive(tx, caller, all);
    // Woken, they would each take a lock only to find no place.
    for (const agent of agents) if (agent.pool) await awaitPlace(tx, agent);
    await fillPools(tx, agents);
    return all;
  });
}
