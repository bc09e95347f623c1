// The one place where a message reaches its last state.
import type { TurnEnded } from "../../schemas/stream.ts";
import { agentById, type AgentRecord } from "./agents.ts";
import { recordOutcome } from "./joins.ts";
import { detailsOf } from "./message_items.ts";
import {
  type MessageRow,
  messagesByIds,
  messagesWhere,
  selectForIds,
  updateMessages,
} from "./messages.ts";
import { notify } from "./notices.ts";
import {
  dropOutstanding,
  type Outstanding,
  parkedInTurn,
  sortServedMail,
  strandedReplies,
} from "./outstanding.ts";
import { fillPools } from "./pools.ts";
import { release } from "./releasing.ts";
import { toJson, type Transaction } from "./store.ts";

/** How messages end. */
export type Settlement =
  /** `ended` is the end of the turn that decided it. A mailbox has none. */
  | { state: "done"; ended?: TurnEnded }
  | { state: "dead" | "withdrawn"; reason: string; ended?: TurnEnded }
  /** Their recipient is gone, and they go with it. */
  | { state: "removed" };

/** Settles messages of one recipient, and tells whoever is to hear of that. */
export async function settle(
  tx: Transaction,
  agent: AgentRecord,
  messages: MessageRow[],
  settlement: Settlement,
): Promise<void> {
  const reason = "reason" in settlement ? settlement.reason : null;
  const state = settlement.state === "removed" ? "withdrawn" : settlement.state;
  const changes = "state = ?, settled_at = ?, reason = ?, unreported = ?, fire_at = NULL";
  await updateMessages(tx, messages, changes, state, tx.now, toJson(reason), +(state === "dead"));
  const ended = "ended" in settlement ? settlement.ended : undefined;
  const detail = state === "done" ? ended?.result ?? null : reason;
  const details = ended?.caveats || ended?.data !== undefined ? detailsOf(ended) : undefined;
  await notify(tx, agent, messages, settlement.state, detail, details);
  await release(tx, await recordOutcome(tx, messages, { state, reason, ended }));

  const own = await dropOutstanding(tx, "message_id", messages);
  const replied = await dropOutstanding(tx, "reply_id", messages);
  await forgetQuestions(tx, [...own, ...replied]);
  // To withdraw an approval is to take it back.
  if (state === "withdrawn") {
    await selectForIds(tx, "DELETE FROM grants WHERE reply_id IN {} RETURNING id", messages);
  }
  if (state === "done") return;
  await failParked(tx, replied, state, reason);
  const stranded = await messagesByIds(tx, await strandedReplies(tx, own));
  const why = `The mail that it was a step for is ${state}.`;
  if (stranded.length > 0) await settle(tx, agent, stranded, { state: "withdrawn", reason: why });
  if (state === "withdrawn") await fillPools(tx, [agent]);
}

/** Closes a good turn: parks the mail that it leaves something outstanding for, and settles the rest. */
export async function settleOrPark(
  tx: Transaction,
  agent: AgentRecord,
  ended: TurnEnded,
): Promise<void> {
  const { settles, parks } = await sortServedMail(tx, agent);
  await updateMessages(tx, [...settles, ...parks].filter((it) => it.solo), "rejection = NULL");
  const resumed = settles.filter(({ state }) => state === "parked");
  await updateMessages(tx, resumed, "turn = ?", ended.turn);
  await updateMessages(tx, parks, "state = 'parked', reason = NULL");
  const replies = parks.filter(({ state }) => state === "in_turn");
  await forgetQuestions(tx, await dropOutstanding(tx, "reply_id", replies));
  await settle(tx, agent, settles, { state: "done", ended });
}

/** Parked mail shares the fate of a reply that no turn will deal with. */
export async function failParked(
  tx: Transaction,
  lost: Outstanding[],
  state: "dead" | "withdrawn",
  cause: string | null,
): Promise<void> {
  for (const { id, about, reply_id } of lost) {
    const [parked] = await messagesWhere(tx, "id = ? AND state = 'parked'", id);
    const agent = parked && await agentById(tx, parked.agent_id);
    if (!agent) continue;
    // A turn that works for the mail may take back what it no longer needs.
    if (state === "withdrawn" && (await parkedInTurn(tx, agent)).some((it) => it.id === id)) {
      continue;
    }
    const reason = `It waited for message ${reply_id ?? about}, which is ${state}. ${cause ?? ""}`;
    await settle(tx, agent, [parked], { state, reason: reason.trim() });
  }
}

/** Closes the questions among these that no mail waits on any more. */
async function forgetQuestions(tx: Transaction, dropped: Outstanding[]): Promise<void> {
  const closed = await selectForIds<{ id: number }>(
    tx,
    `DELETE FROM questions WHERE id IN {}
     AND NOT EXISTS (SELECT 1 FROM outstanding WHERE about = questions.id) RETURNING id`,
    dropped.map(({ about }) => ({ id: about })),
  );
  await withdrawUnread(tx, closed, "No mail waits for its reply any more.");
}

/** Withdraws those of these messages that are still pending. */
export async function withdrawUnread(
  tx: Transaction,
  ids: { id: number }[],
  reason: string,
): Promise<void> {
  for (const message of await messagesByIds(tx, ids)) {
    const agent = message.state === "pending" && await agentById(tx, message.agent_id);
    if (agent) await settle(tx, agent, [message], { state: "withdrawn", reason });
  }
}
