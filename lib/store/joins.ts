// Mail that waits for other mail, which are its inputs.
import { badInput } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import { MAX } from "../../schemas/sizes.ts";
import type { TurnEnded } from "../../schemas/stream.ts";
import { byteLength, cutToBytes } from "../util/bytes.ts";
import type { AgentRecord } from "./agent_record.ts";
import { agentById } from "./agents.ts";
import { fence } from "./fence.ts";
import { type Input, opened } from "./message_items.ts";
import {
  isSettled,
  knownMessage,
  type MessageRow,
  messagesByIds,
  selectForIds,
} from "./messages.ts";
import { notify } from "./notices.ts";
import { release } from "./releasing.ts";
import { first, type Sql, type Store, type Transaction } from "./store.ts";

/** How an input was settled. */
export interface InputOutcome {
  state: Message["state"];
  reason?: string | null;
  ended?: TurnEnded | null;
}

/** The messages with these ids, which must be ones that can be waited for. */
export async function knownInputs(sql: Sql, ids: string[]): Promise<MessageRow[]> {
  const inputs: MessageRow[] = [];
  for (const id of new Set(ids)) inputs.push(refuseRecurring(await knownMessage(sql, id)));
  return inputs;
}

/** The message, unless it is recurring mail that is still scheduled. */
export function refuseRecurring(message: MessageRow): MessageRow {
  if (!message.recurrence || isSettled(message)) return message;
  throw badInput(
    "is_recurring",
    `Cannot wait for message ${message.id}: it is recurring, and so is never settled. ` +
      'Wait for one of its copies; see "rouse queue list".',
  );
}

/** Records what a new join waits for. */
export async function addInputs(
  tx: Transaction,
  join: { id: number },
  inputs: MessageRow[],
): Promise<void> {
  for (const [number, input] of inputs.entries()) {
    await tx.run(
      `INSERT INTO inputs (message_id, number, input_id, address)
       VALUES (?, ?, ?, (SELECT address FROM agents WHERE id = ?))`,
      ...[join.id, number, input.id, input.agent_id],
    );
    // An owner of format 1 would settle it and tell no join.
    if (input.state !== "done") await fence(tx, { id: input.agent_id });
  }
  await catchUp(tx, inputs.filter(isSettled));
}

/** Records the outcomes of settled inputs, and returns the joins that took note of them. */
async function catchUp(tx: Transaction, inputs: { id: number }[]): Promise<MessageRow[]> {
  const joins: MessageRow[] = [];
  for (const input of inputs) {
    const { message, ended } = (await opened(tx, [input]))[0]!;
    joins.push(...await recordOutcome(tx, [input], { ...message, ended }));
  }
  return joins;
}

/** Lets the joins go on whose inputs an owner of format 1 has settled. */
export function catchUpJoins(store: Store, agent: AgentRecord): Promise<void> {
  return store.write(async (tx) => {
    const missed = await tx.all<{ id: number }>(
      `SELECT DISTINCT id FROM inputs JOIN messages ON id = input_id WHERE awaited = 1
       AND inputs.state IS NULL AND agent_id = ? AND messages.state IN ('done', 'dead')`,
      agent.id,
    );
    await release(tx, await catchUp(tx, missed));
  });
}

/** Gives the joins that wait for these messages their outcome. Returns those joins. */
export async function recordOutcome(
  tx: Transaction,
  inputs: { id: number }[],
  outcome: InputOutcome,
): Promise<MessageRow[]> {
  const edges = await selectForIds<{ id: number; number: number; input_id: number }>(
    tx,
    "SELECT message_id AS id, number, input_id FROM inputs WHERE input_id IN {} AND state IS NULL",
    inputs,
  );
  const joins = new Map((await messagesByIds(tx, edges)).map((join) => [join.id, join]));
  for (const { id, number, input_id } of edges) {
    const join = joins.get(id);
    if (join?.state !== "scheduled") continue;
    const isStuck = outcome.state !== "done" && !join.even_if_failed;
    if (isStuck && !await first(tx, FAILED_INPUTS.replace("{}", "(?)"), id)) {
      const why = stuckText({ id, input_id, state: outcome.state });
      await notify(tx, (await agentById(tx, join.agent_id))!, [join], "stuck", why);
    }
    const result = JSON.stringify(resultOf(outcome, Math.floor(MAX.inputs / join.input_count)));
    await tx.run(
      "UPDATE inputs SET awaited = ?, state = ?, result = ? WHERE message_id = ? AND number = ?",
      ...[+isStuck, outcome.state, result, id, number],
    );
    await tx.run("UPDATE messages SET size = size + ? WHERE id = ?", byteLength(result), id);
  }
  return [...joins.values()];
}

function resultOf({ state, reason, ended }: InputOutcome, room: number): Partial<Input> {
  const whole = state === "done" ? ended?.result ?? null : null;
  const answer = whole && cutToBytes(whole, room);
  return {
    answer,
    ...(answer === whole && ended?.data !== undefined && { data: ended.data }),
    ...((answer !== whole || (answer && ended?.truncated)) && { truncated: true }),
    ...(reason && { reason: cutToBytes(reason, room) }),
    ...(ended?.caveats && { caveats: ended.caveats }),
  };
}

/** Has the joins that are still scheduled wait again for an input that is being retried. */
export async function reopenInput(tx: Transaction, input: { id: number }): Promise<void> {
  await tx.run(
    `UPDATE inputs SET awaited = 1, state = NULL, result = NULL WHERE input_id = ?
     AND (SELECT state FROM messages WHERE id = message_id) = 'scheduled'`,
    input.id,
  );
}

/** A join, and an input of it that will never be done. */
export interface FailedInput {
  id: number;
  input_id: number;
  state: string;
}

/** Selects the failed inputs of the joins in the list `{}`. */
export const FAILED_INPUTS = `SELECT message_id AS id, input_id, state FROM inputs
  WHERE message_id IN {} AND awaited = 1 AND state IS NOT NULL`;

/** Why a join does not go on, and what to do. */
export function stuckText({ id, input_id, state }: FailedInput): string {
  const retry = state === "dead" ? `"rouse queue retry ${input_id}" may let it go, and ` : "";
  return `Message ${id} stays scheduled: its input ${input_id} is ${state}. ` +
    `${retry}"rouse queue delete ${id}" cancels it.`;
}
