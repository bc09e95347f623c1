// Putting mail in the queue.
import { ROOT } from "../../schemas/address.ts";
import { badInput, RouseError } from "../../schemas/error.ts";
import { agentById, agentsIn, ensureMailbox, knownAgent, subtree } from "./agents.ts";
import { delegate, mailUntilDone } from "./delegating.ts";
import { type MessageDraft, originOf, type Receipt, type Sender } from "./drafts.ts";
import { fence } from "./fence.ts";
import { insertMessages, type NewMessage } from "./inserting.ts";
import { addInputs, knownInputs } from "./joins.ts";
import { checkScheduled } from "./limits.ts";
import { messagesWhere } from "./messages.ts";
import { release } from "./releasing.ts";
import { settle } from "./settling.ts";
import { first, setColumns, type Sql, type Store, toJson, type Transaction } from "./store.ts";
import { isTransient } from "./transient.ts";

/** Whether a draft needs more than a row of its own. */
const isSpecial = (draft: MessageDraft): boolean =>
  draft.key !== undefined || !!draft.once || !!draft.untilDone || !!draft.schema ||
  isScheduled(draft);

const isScheduled = ({ dueAt, after, interrupts }: MessageDraft): boolean =>
  dueAt !== undefined || !!after || !!interrupts;

/** Queues drafts in order, all or none. It wakes none of their recipients. */
export function send(store: Store, sender: Sender, drafts: MessageDraft[]): Promise<Receipt[]> {
  // A turn's mail may be what its own mail has to wait for.
  const appendOnly = sender.turn === null && !drafts.some(isSpecial);
  const texts = (): string[] => drafts.map(({ text }) => JSON.stringify(text));
  return store.write((tx) => sendIn(tx, sender, drafts), { appendOnly, texts });
}

/** As `send`, inside a transaction. */
export async function sendIn(
  tx: Transaction,
  sender: Sender,
  given: MessageDraft[],
): Promise<Receipt[]> {
  const { address, sentAt, verified, locator, turn } = sender;
  await ensureMailbox(tx, address);
  const drafts = await expanded(tx, address, given);
  const stamp = { sender: address, sentAt, verified, locator, ...await originOf(tx, turn) };
  const recipients = await recipientsOf(tx, drafts);
  const rows = drafts.map(({ to, text, notify, key }): NewMessage => (
    { agentId: recipients.get(to)!, text, notify, key, ...stamp }
  ));
  const delegating = await mailUntilDone(tx, sender);
  if (delegating.length === 0 && !drafts.some(isSpecial)) {
    const ids = await insertMessages(tx, rows);
    return ids.map((id, i) => ({ id, to: drafts[i]!.to, repeat: false }));
  }
  const receipts: Receipt[] = [];
  for (const [i, draft] of drafts.entries()) {
    const receipt = await sendOne(tx, sender, draft, rows[i]!).catch((error) =>
      blame(draft, error)
    );
    if (!receipt.repeat) await delegate(tx, delegating, receipt.id);
    receipts.push(receipt);
  }
  if (sender.isAgent && drafts.some(isScheduled)) await checkScheduled(tx, address);
  return receipts;
}

/** The drafts with one for each agent in the place of a recursive one. The sender gets no copy. */
async function expanded(sql: Sql, sender: string, drafts: MessageDraft[]): Promise<MessageDraft[]> {
  if (!drafts.some((draft) => draft.recursive)) return drafts;
  const all: MessageDraft[][] = [];
  for (const draft of drafts) {
    const agents = draft.recursive &&
      await agentsIn(sql, subtree(draft.to, true), "kind <> 'mailbox'");
    const copies = agents
      ? agents.filter((it) => it.address !== sender).map((it) => ({
        ...draft,
        to: it.address,
        recursive: false,
      }))
      : [draft];
    if (copies.length === 0) {
      const problem = `There is no agent in or below ${draft.to} to send to. See "rouse ls".`;
      blame(draft, badInput("unknown_agent", problem, draft.to));
    }
    all.push(copies);
  }
  return all.flat();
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

/** The drafts as they would be queued now, each to one recipient. Throws if one is unknown. */
export function addressed(
  store: Store,
  sender: string,
  given: MessageDraft[],
): Promise<MessageDraft[]> {
  return store.write(async (tx) => {
    const drafts = await expanded(tx, sender, given);
    await recipientsOf(tx, drafts);
    return drafts;
  });
}

function blame({ line }: MessageDraft, error: unknown): never {
  if (line === undefined || !(error instanceof RouseError) || isTransient(error)) throw error;
  throw badInput(
    error.code,
    `Batch line ${line}: ${error.message} Nothing was queued.`,
    error.agent,
  );
}

async function sendOne(
  tx: Transaction,
  sender: Sender,
  draft: MessageDraft,
  row: NewMessage,
): Promise<Receipt> {
  const { to, once, key, dueAt, evenIfFailed, interrupts, untilDone, schema } = draft;
  const tokenKey = [row.agentId, row.sender, toJson(once?.token)];
  const earlier = once &&
    await first<{ digest: string; message_id: number; due_at: number | null }>(
      tx,
      `SELECT digest, message_id, (SELECT due_at FROM messages WHERE id = message_id) AS due_at
     FROM tokens WHERE agent_id = ? AND sender = ? AND token = ?`,
      ...tokenKey,
    );
  if (earlier) {
    const { digest, message_id: id, due_at } = earlier;
    if (digest === once.digest) return { id, to, repeat: true, dueAt: due_at ?? undefined };
    const problem = `The id ${JSON.stringify(once.token)} was used for message ${id} to ${to}, ` +
      "with different text. Use a new id for new text.";
    throw badInput("id_conflict", problem, to);
  }
  const inputs = await knownInputs(tx, draft.after ?? []);
  const scheduled = isScheduled(draft);
  const recurrence = draft.recurrence && { ...draft.recurrence, countsHops: sender.isAgent };
  const options = { scheduled, dueAt, recurrence, evenIfFailed, interrupts, untilDone, schema };
  const [id] = await insertMessages(tx, [{ ...row, ...options, inputCount: inputs.length }]) as [
    number,
  ];
  if (once) await tx.run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", ...tokenKey, once.digest, id);
  if (scheduled || untilDone || schema) await fence(tx, { id: row.agentId });
  const receipt: Receipt = { id, to, repeat: false, dueAt };
  if (scheduled) {
    await addInputs(tx, { id }, inputs);
    if (!recurrence && dueAt! <= tx.now) await setColumns(tx, "messages", id, { fire_at: null });
    await release(tx, [{ id }], () => receipt.isDue = dueAt !== undefined || inputs.length > 0);
  }
  for (const state of key === undefined ? [] : ["pending", "scheduled"]) {
    const replaced = await messagesWhere(
      tx,
      `agent_id = ? AND sender = ? AND replace_key = ? AND state = '${state}' AND id <> ?`,
      ...[row.agentId, row.sender, toJson(key), id],
    );
    if (replaced.length === 0) continue;
    const reason = `Replaced by message ${id}.`;
    await settle(tx, (await agentById(tx, row.agentId))!, replaced, { state: "withdrawn", reason });
  }
  return receipt;
}
