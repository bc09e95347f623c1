// `--until-done`: mail that is not done before the mail that its turns send.
import { isWithin } from "../../schemas/address.ts";
import { refused } from "../../schemas/error.ts";
import { agentById, agentInTurn } from "./agents.ts";
import type { Sender } from "./drafts.ts";
import { fence } from "./fence.ts";
import { knownMessage, type MessageRow } from "./messages.ts";
import { addOutstanding, servedMail } from "./outstanding.ts";
import { prospectsOf } from "./prospects.ts";
import { setColumns, type Sql, type Transaction } from "./store.ts";

/** The mail of that kind which the sender's turn works for. */
export async function mailUntilDone(
  sql: Sql,
  { address, turn }: Pick<Sender, "address" | "turn">,
): Promise<MessageRow[]> {
  const agent = await agentInTurn(sql, turn);
  // Under another name, the sender would not be the one to get the notices.
  if (agent?.address !== address) return [];
  return (await servedMail(sql, agent)).filter((message) => message.until_done);
}

/** Has that mail wait for a message, if it is one to its own agent or to a descendant. */
export async function delegate(tx: Transaction, waiting: MessageRow[], id: number): Promise<void> {
  if (waiting.length === 0) return;
  const message = await knownMessage(tx, String(id));
  const from = (await agentById(tx, waiting[0]!.agent_id))!;
  const to = (await agentById(tx, message.agent_id))!;
  const counts = to.definition && isWithin(to.address, from.address) && !message.recurrence;
  if (!counts || message.sender !== from.address) return;
  const { messages } = await prospectsOf(tx, [message]);
  const circular = waiting.find((it) => messages.some(({ id }) => id === it.id));
  if (circular) {
    const problem = `Cannot send this after message ${circular.id}: that was sent --until-done, ` +
      "and would wait for this one in turn. Leave it out of --after.";
    throw refused("would_deadlock", problem, to.address);
  }
  if (to.id === from.id) return await addOutstanding(tx, waiting, id, id);
  await setColumns(tx, "messages", id, { until_done: 1, notify: 1 });
  await fence(tx, to);
  await addOutstanding(tx, waiting, id);
}
