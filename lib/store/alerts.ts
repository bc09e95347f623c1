// Mail to the pager: the agent that the person has chosen to hear of whatever needs them.
import { badInput } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import type { AgentRecord } from "./agent_record.ts";
import { agentsWhere, knownAgent } from "./agents.ts";
import { insertMessages } from "./inserting.ts";
import type { Sql, Store, Transaction } from "./store.ts";

/** The pager, if there is one. Its id is stored, so that no later agent of its name inherits the job. */
export async function pagerOf(sql: Sql): Promise<AgentRecord | undefined> {
  const chosen = "SELECT CAST(value AS BIGINT) FROM settings WHERE name = 'pager'";
  return (await agentsWhere(sql, `id = (${chosen})`))[0];
}

/** Chooses the pager, or with null none. */
export function setPager(store: Store, address: string | null): Promise<void> {
  return store.write(async (tx) => {
    await tx.run("DELETE FROM settings WHERE name = 'pager'");
    if (address === null) return;
    const pager = await knownAgent(tx, address);
    if (!pager.definition) {
      const message = `Cannot send alerts to ${address}: it is a mailbox, and runs no program. ` +
        'Make a pager with "rouse spawn pager -- PROGRAM".';
      throw badInput("is_mailbox", message, address);
    }
    await tx.run("INSERT INTO settings VALUES ('pager', ?)", String(pager.id));
  });
}

/** Tells the pager that an agent needs the person, on account of a message. */
export async function alertPager(
  tx: Transaction,
  agent: AgentRecord,
  about: { id: number; hops: number; sender?: string },
  outcome: Message["outcome"],
  text: string,
): Promise<void> {
  const pager = await pagerOf(tx);
  // Its own trouble, or the death of mail that it sent, would only make more of the same.
  if (!pager || agent.id === pager.id || (outcome === "dead" && about.sender === pager.address)) {
    return;
  }
  await insertMessages(tx, [{
    ...{ agentId: pager.id, sender: agent.address, sentAt: tx.now, text, outcome },
    ...{ about: about.id, causedBy: about.id, hops: about.hops + 1 },
    // Or the alert of a hold would be held too.
    excused: true,
  }]);
  tx.wake(pager.address);
}
