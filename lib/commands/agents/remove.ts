import { errorItem } from "../../../schemas/error.ts";
import { flag } from "../../../schemas/fields.ts";
import type { ErrorItem } from "../../../schemas/stream.ts";
import type { Context } from "../../delivery/context.ts";
import { checkDefinitionOrigin, isHere, requireHere } from "../../delivery/hosts.ts";
import {
  definitionsDirectory,
  lockPath,
  logDirectory,
  runnerDirectory,
} from "../../delivery/paths.ts";
import { dismiss, stopAgents } from "../../agents/stopping.ts";
import { wakeQuietly } from "../../delivery/wake.ts";
import { releaseClaimsOf } from "../../claims/claims.ts";
import { removeTree } from "../../util/files.ts";
import { waitForLock } from "../../process/lock.ts";
import { type AgentRecord, listAgents } from "../../store/agents.ts";
import { removeAgents } from "../../store/lifecycle.ts";
import { command } from "../../requests/command.ts";
import { steeredScope, TARGET } from "../../agents/steering.ts";

const OWNER_LEAVES_MS = 2000;

/** Takes away what a removed agent has on this host. Returns a warning if its worktree stays. */
async function clearAway(context: Context, agent: AgentRecord): Promise<ErrorItem[]> {
  const home = context.home();
  // A definition that was not made here names programs and directories that are not ours to touch.
  const isOurs = !await checkDefinitionOrigin(home, await context.store(), agent);
  if (isOurs) await dismiss(context, agent);
  {
    // Its last owner may still be writing the end of a turn to the log.
    using _lock = await waitForLock(lockPath(home, agent), AbortSignal.timeout(OWNER_LEAVES_MS))
      .catch(() => null);
    for (const path of [logDirectory, runnerDirectory, definitionsDirectory, lockPath]) {
      removeTree(path(home, agent));
    }
  }
  await releaseClaimsOf(home, agent.address);
  const worktree = isOurs && agent.definition?.worktree;
  if (!worktree) return [];
  const { retireWorktree } = await import("../../agents/worktrees/retire.ts");
  return await retireWorktree(context, agent.address, worktree);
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
    const store = await context.store();
    // Only its own host can clear away an agent's pane, claims and worktree.
    for (const agent of store.shared ? await listAgents(store, scope) : []) {
      if (agent.definition) requireHere(store, agent, "remove");
    }
    if (request.force) yield await stopAgents(context, scope);
    const { removed, wake } = await removeAgents(store, scope, request.force === true);
    yield await wakeQuietly(context, wake);
    for (const agent of removed) {
      // The agent is gone from the store, so a failure here must not hide that, or spare the rest.
      const problems = isHere(store, agent)
        ? await clearAway(context, agent).catch((error) => [errorItem(error)])
        : [];
      yield [{ type: "AgentRemoved", agent_instance_hierarchy: agent.address }, ...problems];
    }
  },
});
