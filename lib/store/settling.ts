// The one place where a message reaches its last state.
import type { TurnEnded } from "../../schemas/stream.ts";
import type { AgentRecord } from "./agents.ts";
import { type MessageRow, updateMessages } from "./messages.ts";
import { notify } from "./notices.ts";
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
  const changes = "state = ?, settled_at = ?, reason = ?, unreported = ?";
  await updateMessages(tx, messages, changes, state, tx.now, toJson(reason), +(state === "dead"));
  if (settlement.state === "withdrawn") return;
  const ended = "ended" in settlement ? settlement.ended : undefined;
  const detail = state === "done" ? ended?.result ?? null : reason;
  await notify(tx, agent, messages, settlement.state, detail, { caveats: ended?.caveats });
}
