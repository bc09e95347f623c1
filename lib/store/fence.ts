// An owner of format 1 may outlive an upgrade, and knows none of the later options. So an agent that
// uses one is fenced: a constraint ties `fence` to `turns`, negated while a newer owner's turn is
// open. The old owner can still close the turn that it has, but can open or adopt no other.
import type { AgentRecord } from "./agent_record.ts";
import type { Transaction } from "./store.ts";

/** Keeps owners of format 1 from the agent. If one is at work on it, a newer one stands by. */
export async function fence(tx: Transaction, agent: { id: number }): Promise<void> {
  const [fenced] = await tx.all<{ address: string; draining: number }>(
    `UPDATE agents SET fence = turns WHERE id = ? AND fence IS NULL AND kind <> 'mailbox'
     RETURNING address, draining`,
    agent.id,
  );
  if (fenced?.draining === 1) tx.wake(fenced.address);
}

/** Whether an owner of format 1 runs the agent's open turn, and so would settle its mail. */
export function isInOldTurn({ turnId, turn }: AgentRecord): boolean {
  return turnId !== null && turn!.format === undefined;
}
