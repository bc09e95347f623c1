// An owner of format 1 may outlive an upgrade, and knows none of the later options. So an agent that
// uses one is fenced: a constraint ties `fence` to `turns`, negated while a newer owner's turn is
// open. The old owner can still close the turn that it has, but can open or adopt no other. Nor can
// an old `inbox --wait` add such mail to that turn, since it would leave `fence_attempt` behind.
import type { Definition } from "../../schemas/definition.ts";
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

const FORMAT_1_RUNNERS = ["command", "claude", "codex", "gemini", "acp", "tmux"];
const FORMAT_1_OPTIONS = [
  ...["runner", "cwd", "program", "args", "vendor_cli", "path", "batch_size", "max_attempts"],
  ...["retry_delay", "turn_timeout", "env", "unset_env", "env_file", "model", "instructions"],
  ...["permissions", "worktree"],
];

/** Fences an agent whose definition has anything that format 1 lacks. An unused option is absent. */
export async function fenceIfNewer(
  tx: Transaction,
  agent: { id: number },
  definition: Definition,
): Promise<void> {
  const used = Object.entries(definition).filter(([, value]) => (value ?? null) !== null);
  const isOld = FORMAT_1_RUNNERS.includes(definition.runner) &&
    used.every(([name]) => FORMAT_1_OPTIONS.includes(name));
  if (!isOld) await fence(tx, agent);
}

/** Whether an owner of format 1 runs the agent's open turn, and so would settle its mail. */
export function isInOldTurn({ turnId, turn }: AgentRecord): boolean {
  return turnId !== null && turn!.format === undefined;
}
