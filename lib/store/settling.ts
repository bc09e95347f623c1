// The one place where a message reaches its last state.
import type { AgentRecord } from "./agents.ts";
import { type MessageRow, updateMessages } from "./messages.ts";
import { notify } from "./notices.ts";
import { toJson, type Transaction } from "./store.ts";

/** How messages end. */
export type Settlement =
  /** `answer` is null if a mailbox read them. */
  | { state: "done"; answer: string | null }
  | { state: "dead" | "withdrawn"; reason: string }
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
  await updateMessages(
    tx,
    messages,
    "state = ?, settled_at = ?, reason = ?",
    state,
    tx.now,
    toJson(reason),
  );
  if (settlement.state === "withdrawn") return;
  const detail = settlement.state === "done" ? settlement.answer : reason;
  await notify(tx, agent, messages, settlement.state, detail);
}
