// Mail that tells a sender what became of its message.
import { ROOT } from "../../schemas/address.ts";
import type { Message } from "../../schemas/mail.ts";
import { type AgentRecord, agentsWhere, ensureMailbox } from "./agents.ts";
import { type Details, insertMessages } from "./inserting.ts";
import type { MessageRow } from "./messages.ts";
import type { Transaction } from "./store.ts";

type Outcome = NonNullable<Message["outcome"]>;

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
    case "waiting":
      return `${agent} has waited 30 minutes for its model's service. It keeps message ${id}, and ` +
        `tries again by itself. ${detail}`;
    default:
      return `${agent} is ${outcome}, and keeps message ${id}. ${detail}\n` +
        `"rouse resume ${agent}" lets it go on.`;
  }
}

/** Who hears of an outcome. A notice causes no other, except that the person hears of a dead one. */
function audienceOf(message: MessageRow, outcome: Outcome): string | null {
  if (outcome === "held" || outcome === "waiting") return ROOT;
  if (outcome === "done" || outcome === "removed") return message.notify ? message.sender : null;
  return message.about === null ? message.sender : ROOT;
}

/** Reports an outcome of an agent's messages. */
export async function notify(
  tx: Transaction,
  agent: AgentRecord,
  messages: MessageRow[],
  outcome: Outcome,
  detail: string | null,
  details: Details = {},
): Promise<void> {
  const caveats = (details.caveats ?? []).map((caveat) => `\nCaveat: ${caveat}`).join("");
  const told = new Set<string>();
  for (const message of messages) {
    const audience = audienceOf(message, outcome);
    // A block is one event, however much mail it holds up.
    if (!audience || (outcome === "blocked" && told.has(audience))) continue;
    const [known] = await agentsWhere(tx, "address = ?", audience);
    // Bad news for a sender that is gone, or that is itself the blocked one, goes to the person.
    const reachable = outcome === "blocked" && known?.id === agent.id ? undefined : known;
    if (!reachable && audience !== ROOT && (outcome === "done" || outcome === "removed")) continue;
    const room = told.has(audience) ? ROOM.later : ROOM.first;
    const shown = detail && detail.length > room
      ? `${
        detail.slice(0, room).toWellFormed()
      }\n[Cut. "rouse queue open ${message.id}" has it all.]`
      : detail;
    await insertMessages(tx, [{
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
    told.add(audience);
    if (reachable?.definition) tx.wake(audience);
  }
}
