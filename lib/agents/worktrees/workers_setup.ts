// `--setup-workers`: a person's word on how an agent's workers get their worktrees ready.
import type { Context } from "../../delivery/context.ts";
import { checkDefinitionOrigin, isHere } from "../../delivery/hosts.ts";
import { listAgents } from "../../store/agents.ts";

/** The setup that the caller has, or else its nearest ancestor on this host that has one. */
export async function workersSetup(context: Context): Promise<string | undefined> {
  const store = await context.store();
  const segments = context.caller.address.split("/");
  const line = segments.map((_, last) => segments.slice(0, last + 1).join("/"));
  const [nearest] = (await listAgents(store, { exactly: line }))
    .filter((agent) => agent.definition?.setup_workers && isHere(store, agent))
    .sort((a, b) => b.address.length - a.address.length);
  const distrust = nearest && await checkDefinitionOrigin(context.home(), store, nearest);
  if (distrust) throw distrust;
  return nearest?.definition?.setup_workers;
}
