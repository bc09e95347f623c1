// What a turn leaves outstanding: a question, or mail that it sent. Each has a reply in the end: the
// answer, a notice, or the mail itself if it was to the same agent. A good turn of that clears it.
import { type MessageRow, messageRows, messagesWhere, selectForIds } from "./messages.ts";
import type { Sql } from "./store.ts";

/** The parked mail whose replies the agent's open turn holds. */
export function parkedInTurn(sql: Sql, agent: { id: number }): Promise<MessageRow[]> {
  return messagesWhere(
    sql,
    `state = 'parked' AND id IN (SELECT message_id FROM outstanding JOIN messages reply
       ON reply.id = reply_id WHERE reply.agent_id = ? AND reply.state = 'in_turn')`,
    agent.id,
  );
}

/** All the mail that the agent's open turn works for. */
export async function servedMail(sql: Sql, agent: { id: number }): Promise<MessageRow[]> {
  return [...await parkedInTurn(sql, agent), ...await messageRows(sql, agent, "in_turn")];
}

/** The served mail, by whether a good end of the open turn would settle it or park it. */
export async function sortServedMail(
  sql: Sql,
  agent: { id: number },
): Promise<{ settles: MessageRow[]; parks: MessageRow[] }> {
  const served = await servedMail(sql, agent);
  const left = await selectForIds<{ message_id: number }>(
    sql,
    `SELECT message_id FROM outstanding LEFT JOIN messages reply ON reply.id = reply_id
     WHERE message_id IN {} AND coalesce(reply.state, '') <> 'in_turn'`,
    served,
  );
  const parked = new Set(left.map((it) => it.message_id));
  return {
    settles: served.filter(({ id }) => !parked.has(id)),
    parks: served.filter(({ id }) => parked.has(id)),
  };
}

/** Keeps these messages from being done until a turn has dealt with the reply to `about`. */
export async function addOutstanding(
  sql: Sql,
  messages: MessageRow[],
  about: number,
  reply: number | null = null,
): Promise<void> {
  for (const { id } of messages) {
    await sql.run(
      `INSERT INTO outstanding (message_id, about, reply_id) VALUES (?, ?, ?)
       ON CONFLICT (message_id, about) DO UPDATE SET reply_id = excluded.reply_id`,
      ...[id, about, reply],
    );
  }
  await passOnSchema(sql, reply);
}

/** Has the reply to retried mail come anew. The notice of its death still works for the same mail. */
export async function awaitAgain(sql: Sql, about: number): Promise<void> {
  await sql.run(
    `INSERT INTO outstanding (message_id, about, reply_id)
     SELECT message_id, reply_id, reply_id FROM outstanding WHERE about = ? AND reply_id IS NOT NULL
     ON CONFLICT DO NOTHING`,
    about,
  );
  await setReply(sql, about, null);
}

/** Names the reply to `about`, or with null says that it is still to come. */
export async function setReply(sql: Sql, about: number, reply: number | null): Promise<void> {
  await sql.run("UPDATE outstanding SET reply_id = ? WHERE about = ?", reply, about);
  await passOnSchema(sql, reply);
}

/** A reply's turn may give the parked mail's answer, so it too has that schema and a turn to itself. */
async function passOnSchema(sql: Sql, reply: number | null): Promise<void> {
  if (reply === null) return;
  const schema =
    `SELECT answer_schema FROM outstanding JOIN messages parked ON parked.id = message_id
    WHERE reply_id = messages.id AND answer_schema IS NOT NULL LIMIT 1`;
  await sql.run(
    `UPDATE messages SET solo = 1, answer_schema = (${schema})
     WHERE id = ? AND answer_schema IS NULL AND EXISTS (${schema})`,
    reply,
  );
}

/**
 * The mail that a good end of the open turn would give its answer. That leaves out a reply to mail
 * which stays parked, since its turn is only a step on the way.
 */
export async function answeredMail(sql: Sql, agent: { id: number }): Promise<MessageRow[]> {
  const { settles, parks } = await sortServedMail(sql, agent);
  const query = "SELECT reply_id FROM outstanding WHERE message_id IN {}";
  const steps = await selectForIds<Pick<Outstanding, "reply_id">>(sql, query, parks);
  const isStep = new Set(steps.map((it) => it.reply_id));
  return settles.filter(({ id }) => !isStep.has(id));
}

/**
 * The replies that are parked for these things, where no other mail is. They were steps on the way
 * for mail that is gone.
 */
export function strandedReplies(sql: Sql, dropped: Outstanding[]): Promise<{ id: number }[]> {
  const isStep = `waiter.state = 'parked' AND waiter.about IS NOT NULL AND (waiter.outcome IS NULL
    OR EXISTS (SELECT 1 FROM messages sent WHERE sent.id = waiter.about AND sent.until_done = 1))`;
  return selectForIds(
    sql,
    `SELECT DISTINCT message_id AS id FROM outstanding kept WHERE about IN {} AND NOT EXISTS (
       SELECT 1 FROM outstanding other JOIN messages waiter ON waiter.id = other.message_id
       WHERE other.about = kept.about AND NOT (${isStep}))`,
    dropped.map(({ about }) => ({ id: about })),
  );
}

/** One thing that a message had outstanding. */
export interface Outstanding {
  id: number;
  about: number;
  reply_id: number | null;
}

/** Drops what these messages have outstanding, or what they are the reply to. Returns it. */
export function dropOutstanding(
  sql: Sql,
  by: "message_id" | "reply_id" | "about",
  messages: { id: number }[],
): Promise<Outstanding[]> {
  const query =
    `DELETE FROM outstanding WHERE ${by} IN {} RETURNING message_id AS id, about, reply_id`;
  return selectForIds(sql, query, messages);
}
