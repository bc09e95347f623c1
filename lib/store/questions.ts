// Questions that agents ask, and their replies. Each is also a message to the person, for its id.
import { isWithin, ROOT } from "../../schemas/address.ts";
import { badInput, refused } from "../../schemas/error.ts";
import type { Question } from "../../schemas/mail.ts";
import { agentInTurn, ensureMailbox, knownAgent } from "./agents.ts";
import { alertPager } from "./alerts.ts";
import { originOf, type Receipt, type Sender } from "./drafts.ts";
import { fence, isInOldTurn } from "./fence.ts";
import { insertMessages } from "./inserting.ts";
import { selectForIds } from "./messages.ts";
import { addOutstanding, servedMail, setReply } from "./outstanding.ts";
import { withdrawUnread } from "./settling.ts";
import type { Sql, Store, Transaction } from "./store.ts";

const OPEN_QUESTIONS_AN_AGENT = 100;

/** A row of `questions`, with its agent. */
interface QuestionRow {
  id: number;
  address: string;
  kind: Question["kind"];
  asked_at: number;
  reply_id: number | null;
  text: string;
}

const QUESTIONS = "SELECT questions.*, address FROM questions JOIN agents ON agents.id = agent_id";

function questionItem({ id, address, kind, text, asked_at }: QuestionRow): Question {
  return {
    type: "Question",
    id: String(id),
    agent_instance_hierarchy: address,
    kind,
    text: JSON.parse(text),
    asked_at: new Date(asked_at).toISOString(),
  };
}

/** What to say of a question that holds mail up. */
export function askingText({ id, agent_instance_hierarchy: agent, kind, text }: Question): string {
  return kind === "question"
    ? `${agent} asks: ${text}\n"rouse reply ${id} TEXT" answers it.`
    : `${agent} asks for approval: ${text}\n"rouse approve ${id}" or "rouse deny ${id}" answers it.`;
}

/** Asks from inside a turn, whose mail then waits for the reply. The same is not asked twice. */
export function ask(
  store: Store,
  turn: string | null,
  asked: Pick<Question, "kind" | "text">,
): Promise<Question> {
  return store.write(async (tx) => {
    const agent = await agentInTurn(tx, turn);
    if (!agent || isInOldTurn(agent)) {
      const why = agent ? "an owner of an older release runs this turn" : "this is not in a turn";
      throw refused("not_in_turn", `Cannot ask: ${why}. Use "rouse send cli TEXT".`);
    }
    const served = await servedMail(tx, agent);
    const unanswered = await tx.all<QuestionRow>(
      `${QUESTIONS} WHERE agent_id = ? AND (reply_id IS NULL
         OR (SELECT state FROM messages WHERE messages.id = reply_id) = 'pending')`,
      agent.id,
    );
    const text = JSON.stringify(asked.text);
    const same = unanswered.find((it) => it.text === text && it.kind === asked.kind);
    if (same) {
      await addOutstanding(tx, served, same.id, same.reply_id);
      return questionItem(same);
    }
    // A retried turn may hold the reply already. A call is asked again, since its grant is used up.
    const [answered] = await tx.all<QuestionRow>(
      `${QUESTIONS} WHERE agent_id = ? AND questions.kind = 'question' AND text = ? AND EXISTS (
         SELECT 1 FROM outstanding JOIN messages asker ON asker.id = message_id
         WHERE outstanding.about = questions.id AND asker.state = 'in_turn' AND asker.attempt > 1)`,
      agent.id,
      text,
    );
    if (answered && asked.kind === "question") return questionItem(answered);
    if (unanswered.length >= OPEN_QUESTIONS_AN_AGENT) {
      const message = `${agent.address} has ${unanswered.length} open questions, which is the ` +
        "limit. End the turn, and wait for their replies.";
      throw refused("limit_exceeded", message, agent.address);
    }
    const origin = await originOf(tx, turn);
    const [id] = await insertMessages(tx, [{
      ...{ agentId: await ensureMailbox(tx, ROOT), sender: agent.address, sentAt: tx.now },
      ...{ text: asked.text, outcome: asked.kind, ...origin },
    }]) as [number];
    await tx.run(
      "INSERT INTO questions (id, agent_id, kind, asked_at, text) VALUES (?, ?, ?, ?, ?)",
      ...[id, agent.id, asked.kind, tx.now, text],
    );
    await fence(tx, agent);
    await addOutstanding(tx, served, id);
    const question = (await openQuestionsAmong(tx, [{ id }]))[0]!;
    await alertPager(tx, agent, { id, ...origin }, asked.kind, askingText(question));
    return question;
  });
}

/** Those of these ids that are open questions. */
export async function openQuestionsAmong(sql: Sql, ids: { id: number }[]): Promise<Question[]> {
  const query = `${QUESTIONS} WHERE questions.id IN {} AND reply_id IS NULL ORDER BY questions.id`;
  return (await selectForIds<QuestionRow>(sql, query, ids)).map(questionItem);
}

/** The open questions of an agent and its descendants, oldest first. */
export function openQuestions(store: Store, top: string): Promise<Question[]> {
  return store.read(async (sql) =>
    (await sql.all<QuestionRow>(`${QUESTIONS} WHERE reply_id IS NULL ORDER BY questions.id`))
      .filter(({ address }) => isWithin(address, top)).map(questionItem)
  );
}

/** The open question with an id as users give it; an error if there is none. */
export async function knownQuestion(sql: Sql, id: string): Promise<Question> {
  const [found] = /^[1-9]\d{0,14}$/.test(id) ? await openQuestionsAmong(sql, [{ id: +id }]) : [];
  if (found) return found;
  throw badInput(
    "unknown_question",
    `There is no open question ${JSON.stringify(id)}; it may have its reply already. ` +
      'See "rouse questions".',
  );
}

/** Queues the one reply to an open question. */
export async function queueReply(
  tx: Transaction,
  sender: Sender,
  { id, agent_instance_hierarchy: to }: Question,
  text: string,
): Promise<Receipt> {
  const { address, sentAt, verified, locator } = sender;
  const agent = await knownAgent(tx, to);
  await ensureMailbox(tx, address);
  const [replyId] = await insertMessages(tx, [{
    ...{ agentId: agent.id, sender: address, sentAt, text, verified, locator },
    ...{ hops: (await originOf(tx, sender.turn)).hops, about: +id, causedBy: +id },
  }]) as [number];
  await tx.run("UPDATE questions SET reply_id = ? WHERE id = ?", replyId, +id);
  await setReply(tx, +id, replyId);
  await withdrawUnread(tx, [{ id: +id }], `Answered by message ${replyId}.`);
  return { id: replyId, to, repeat: false };
}

/** Replies to an open question by its id. `check` throws if this is not the way to answer it. */
export function reply(
  store: Store,
  sender: Sender,
  { id, text, check }: { id: string; text: string; check(question: Question): void },
): Promise<Receipt> {
  return store.write(async (tx) => {
    const question = await knownQuestion(tx, id);
    check(question);
    return await queueReply(tx, sender, question, text);
  });
}
