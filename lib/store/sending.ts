// Putting mail in the queue.
import { ROOT } from "../../schemas/address.ts";
import { badInput, RouseError } from "../../schemas/error.ts";
import { agentById, agentInTurn, ensureMailbox, knownAgent } from "./agents.ts";
import { insertMessages, type NewMessage } from "./inserting.ts";
import { messageRows, messagesWhere } from "./messages.ts";
import { settle } from "./settling.ts";
import { first, type Sql, type Store, toJson, type Transaction } from "./store.ts";

/** What all messages of one send share. */
export interface Sender {
  address: string;
  /** The sender's `ROUSE_TURN`. */
  turn: string | null;
  locator: string | null;
  verified: boolean;
  sentAt: number;
}

/** One message to queue. */
export interface MessageDraft {
  to: string;
  text: string;
  notify: boolean;
  key?: string;
  /** Makes a repeat harmless. The digest stands for the text, which a prune may take away. */
  once?: { token: string; digest: string };
  /** Says where it came from, in an error. */
  line?: number;
}

/** A queued message. `repeat` is true if its token had been used, and nothing was added. */
export interface Receipt {
  id: number;
  to: string;
  repeat: boolean;
}

/** Queues drafts in order, all or none. */
export function send(store: Store, sender: Sender, drafts: MessageDraft[]): Promise<Receipt[]> {
  const appendOnly = drafts.every((draft) => draft.key === undefined && !draft.once);
  return store.write(async (tx) => {
    await ensureMailbox(tx, sender.address);
    const { hops, causedBy } = await originOf(tx, sender.turn);
    const recipients = await recipientsOf(tx, drafts);
    const rows: NewMessage[] = [];
    for (const { to, text, notify, key } of drafts) {
      const { address, sentAt, verified, locator } = sender;
      const agentId = recipients.get(to)!;
      const stamp = { sender: address, sentAt, verified, locator, hops, causedBy };
      rows.push({ agentId, text, notify, key, ...stamp });
    }
    if (appendOnly) {
      const ids = await insertMessages(tx, rows);
      return ids.map((id, i) => ({ id, to: drafts[i]!.to, repeat: false }));
    }
    const receipts: Receipt[] = [];
    for (const [i, draft] of drafts.entries()) {
      receipts.push(await sendOne(tx, draft, rows[i]!));
    }
    return receipts;
  }, { appendOnly });
}

async function recipientsOf(
  tx: Transaction,
  drafts: MessageDraft[],
): Promise<Map<string, number>> {
  const ids = new Map<string, number>();
  for (const draft of drafts) {
    if (ids.has(draft.to)) continue;
    if (draft.to === ROOT) await ensureMailbox(tx, ROOT);
    ids.set(
      draft.to,
      (await knownAgent(tx, draft.to).catch((error) => blame(draft, error))).id,
    );
  }
  return ids;
}

/** Throws if a draft's recipient is unknown. */
export async function checkRecipients(store: Store, drafts: MessageDraft[]): Promise<void> {
  await store.write((tx) => recipientsOf(tx, drafts));
}

/** Mail sent from a turn is one hop further along than the mail that caused the turn. */
export async function originOf(
  sql: Sql,
  turn: string | null,
): Promise<{ hops: number; causedBy?: number }> {
  const agent = await agentInTurn(sql, turn);
  const batch = agent ? await messageRows(sql, agent, "in_turn") : [];
  return {
    hops: batch.reduce((most, { hops }) => Math.max(most, hops + 1), 0),
    causedBy: batch[0]?.id,
  };
}

function blame({ line }: MessageDraft, error: unknown): never {
  if (line === undefined || !(error instanceof RouseError)) throw error;
  throw badInput(
    error.code,
    `Batch line ${line}: ${error.message} Nothing was queued.`,
    error.agent,
  );
}

async function sendOne(tx: Transaction, draft: MessageDraft, row: NewMessage): Promise<Receipt> {
  const { to, once, key } = draft;
  const tokenKey = [row.agentId, row.sender, toJson(once?.token)];
  const earlier = once && await first<{ digest: string; message_id: number }>(
    tx,
    "SELECT digest, message_id FROM tokens WHERE agent_id = ? AND sender = ? AND token = ?",
    ...tokenKey,
  );
  if (earlier) {
    if (earlier.digest === once.digest) return { id: earlier.message_id, to, repeat: true };
    const problem = `The id ${JSON.stringify(once.token)} was used for message ` +
      `${earlier.message_id} to ${to}, with different text. Use a new id for new text.`;
    blame(draft, badInput("id_conflict", problem, to));
  }
  const id = (await insertMessages(tx, [row]))[0]!;
  if (once) {
    await tx.run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", ...tokenKey, once.digest, id);
  }
  if (key !== undefined) {
    const replaced = await messagesWhere(
      tx,
      "agent_id = ? AND sender = ? AND replace_key = ? AND state = 'pending' AND id <> ?",
      ...[row.agentId, row.sender, toJson(key), id],
    );
    const reason = `Replaced by message ${id}.`;
    await settle(tx, (await agentById(tx, row.agentId))!, replaced, { state: "withdrawn", reason });
  }
  return { id, to, repeat: false };
}
