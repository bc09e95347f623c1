import type { Message } from "../../schemas/mail.ts";
import { areVerified } from "./ledger.ts";

/** The messages with `verified` true only where this host's ledger bears it out. */
export async function confirmVerified(home: string, messages: Message[]): Promise<Message[]> {
  const claimed = messages.filter((message) => message.verified);
  if (claimed.length === 0) return messages;
  const covered = await areVerified(
    home,
    claimed.map(({ from, agent_instance_hierarchy: to, text, sent_at }) => ({
      from,
      to,
      text,
      sent_at,
    })),
  );
  const doubtful = new Set(claimed.filter((_, i) => !covered[i]));
  return messages.map((message) =>
    doubtful.has(message) ? { ...message, verified: false } : message
  );
}
