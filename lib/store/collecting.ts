// An answer that its sender has collected by waiting needs no notice any more.
import { agentsWhere } from "./agents.ts";
import { messagesWhere } from "./messages.ts";
import { servedMail } from "./outstanding.ts";
import { settle } from "./settling.ts";
import type { Store } from "./store.ts";

/** Withdraws the caller's notice that this message is done, if that is still pending. */
export function withdrawNotice(store: Store, caller: string, id: string): Promise<void> {
  return store.write(async (tx) => {
    const [agent] = await agentsWhere(tx, "address = ?", caller);
    if (!agent) return;
    const pending = "agent_id = ? AND state = 'pending' AND about = ? AND outcome = 'done'";
    const notices = await messagesWhere(tx, pending, agent.id, Number(id));
    // Parked mail that this turn does not work for needs the notice's own turn.
    const served = new Set((await servedMail(tx, agent)).map(({ id }) => id));
    const waiting = await tx.all<{ id: number }>(
      "SELECT message_id AS id FROM outstanding WHERE about = ?",
      Number(id),
    );
    if (waiting.some(({ id }) => !served.has(id))) return;
    const reason = "A wait collected the answer.";
    await settle(tx, agent, notices, { state: "withdrawn", reason });
  });
}
