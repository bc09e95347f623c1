// Mail that tells a sender what became of its message.
import { ROOT } from "../../schemas/address.ts";
import type { Message, Question } from "../../schemas/mail.ts";
import { type AgentRecord, agentsWhere, ensureMailbox } from "./agents.ts";
import { alertPager } from "./alerts.ts";
import { type Details, insertMessages } from "./inserting.ts";
import type { MessageRow } from "./messages.ts";
import { setReply } from "./outstanding.ts";
import type { Transaction } from "./store.ts";

type Outcome = Exclude<NonNullable<Message["outcome"]>, Question["kind"]>;

/** Why an agent is halted, and the command that lets it go on, unless the reason names it. */
export function withResume(address: string, reason?: string | null): string {
  const command = `"rouse resume ${address}"`;
  if (reason?.includes(command)) return reason;
  return `${reason ? `${reason} ` : ""}${command} lets it go on.`;
}

const LAST_WORDS: Outcome[] = ["done", "dead", "withdrawn", "removed"];
const NEEDS_THE_PERSON: Outcome[] = ["dead", "blocked", "held", "waiting", "stuck"];

// One answer to a whole batch is given at length only once to each sender.
const ROOM = { first: 64_000, later: 1000 };

function noticeText(outcome: Outcome, agent: string, id: number, detail: string | null): string {
  switch (outcome) {
    case "done":
      return `${agent} finished message ${id}${detail ? `:\n${detail}` : "."}`;
    case "dead":
      return `Message ${id} to ${agent} is dead. ${detail}\n` +
        `"rouse queue retry ${id}" queues it again.`;
    case "removed":
      return `Message ${id} was not handled: ${agent} was removed.`;
    case "withdrawn":
      return `Message ${id} to ${agent} was withdrawn. ${detail}`;
    case "stuck":
      return detail!;
    case "waiting":
      return `${agent} has waited 30 minutes for its model's service. It keeps message ${id}, and ` +
        `tries again by itself. ${detail}`;
    default:
      return `${agent} is ${outcome}, and keeps message ${id}. ${withResume(agent, detail)}`;
  }
}

/** Who hears of an outcome. A notice causes no other, except that the person hears of a dead one. */
function audienceOf(message: MessageRow, outcome: Outcome): string | null {
  if (outcome === "held" || outcome === "waiting") return ROOT;
  if (outcome === "withdrawn") return message.until_done && message.notify ? message.sender : null;
  if (outcome === "done" || outcome === "removed") return message.notify ? message.sender : null;
  return message.about === null || message.until_done ? message.sender : ROOT;
}

/** Reports an outcome of an agent's messages. */
export async function notify(
  tx: Transaction,
  agent: AgentRecord,
  messages: MessageRow[],
  outcome: Outcome,
  detail: string | null,
  details?: Details,
): Promise<void> {
  const caveats = (details?.caveats ?? []).map((caveat) => `\nCaveat: ${caveat}`).join("");
  const told = new Set<string>();
  const alarming = outcome === "blocked" ? messages.slice(0, 1) : messages;
  for (const message of NEEDS_THE_PERSON.includes(outcome) ? alarming : []) {
    const text = noticeText(
      outcome,
      agent.address,
      message.id,
      detail?.slice(0, ROOM.later).toWellFormed() ?? null,
    );
    await alertPager(tx, agent, message, outcome, text + caveats);
  }
  for (const message of messages) {
    const audience = audienceOf(message, outcome);
    // A block is one event, however much mail it holds up.
    if (!audience || (outcome === "blocked" && told.has(audience))) continue;
    const [known] = await agentsWhere(tx, "address = ?", audience);
    // Bad news for a sender that is gone, or that is itself the blocked one, goes to the person.
    const reachable = outcome === "blocked" && known?.id === agent.id ? undefined : known;
    if (!reachable && audience !== ROOT && !NEEDS_THE_PERSON.includes(outcome)) continue;
    const room = told.has(audience) ? ROOM.later : ROOM.first;
    const shown = detail && detail.length > room
      ? `${
        detail.slice(0, room).toWellFormed()
      }\n[Cut. "rouse queue open ${message.id}" has it all.]`
      : detail;
    const [notice] = await insertMessages(tx, [{
      agentId: reachable?.id ?? await ensureMailbox(tx, ROOT),
      sender: agent.address,
      sentAt: tx.now,
      text: noticeText(outcome, agent.address, message.id, shown) + caveats,
      hops: message.hops + 1,
      about: message.id,
      outcome,
      causedBy: message.id,
      details,
    }]);
    if (message.until_done && LAST_WORDS.includes(outcome)) await setReply(tx, message.id, notice!);
    told.add(audience);
    if (reachable?.definition) tx.wake(audience);
  }
}
