import { flag } from "../../../schemas/fields.ts";
import type { Context } from "../../delivery/context.ts";
import { isHere } from "../../delivery/hosts.ts";
import { lockPath, logDirectory, runnerDirectory } from "../../delivery/paths.ts";
import { dismiss, stopAgents } from "../../delivery/stopping.ts";
import { wakeQuietly } from "../../delivery/wake.ts";
import { releaseClaimsOf } from "../../identity/claims.ts";
import { removeTree } from "../../process/files.ts";
import { waitForLock } from "../../process/lock.ts";
import type { AgentRecord } from "../../store/agents.ts";
import { removeAgents } from "../../store/lifecycle.ts";
import { command } from "../command.ts";
import { steeredScope, TARGET } from "../steering.ts";

const OWNER_LEAVES_MS = 2000;

async function clearAway(context: Context, agent: AgentRecord): Promise<void> {
  const home = context.home();
  await dismiss(context, agent);
  // Its last owner may still be writing the end of a turn to the log.
  using _lock = await waitForLock(lockPath(home, agent), AbortSignal.timeout(OWNER_LEAVES_MS))
    .catch(() => null);
  for (const path of [logDirectory, runnerDirectory, lockPath]) removeTree(path(home, agent));
  await releaseClaimsOf(home, agent.address);
}

export default command({
  summary: "Remove an agent with its mail and logs.",
  details: "Its worktree goes too, unless that holds uncommitted work. The branch stays.",
  example: "rouse remove tester --force",
  fields: { ...TARGET, force: flag("Stop it first, and drop mail that is not settled.") },
  positional: ["agent"],
  items: ["AgentRemoved"],
  async *run(request, context) {
    const scope = await steeredScope(context, request, "remove");
    if (request.force) yield await stopAgents(context, scope);
    const store = await context.store();
    const { removed, wake } = await removeAgents(store, scope, request.force === true);
    yield await wakeQuietly(context, wake);
    for (const agent of removed) {
      await clearAway(context, agent);
      yield { type: "AgentRemoved", agent_instance_hierarchy: agent.address };
      const worktree = isHere(store, agent) && agent.definition?.worktree;
      if (!worktree) continue;
      const { retireWorktree } = await import("../worktrees/retire.ts");
      yield await retireWorktree(context, agent.address, worktree);
    }
  },
});
