// Seeing a stop through. The owner hears of it from the store; nobody signals an owner.
import { errorItem, RouseError } from "../../schemas/error.ts";
import type { ErrorItem } from "../../schemas/stream.ts";
import { ticks } from "../util/bell.ts";
import { GRACE_MS } from "../process/ending.ts";
import { tryLock } from "../process/lock.ts";
import { loadRunner } from "../runners/registry.ts";
import { type AgentRecord, reloadAgent, type Scope } from "../store/agents.ts";
import { markStopped } from "../store/halting.ts";
import type { Context } from "../delivery/context.ts";
import { isHere } from "../delivery/hosts.ts";
import { LogWriter } from "../logs/writer.ts";
import { lockPath, logDirectory } from "../delivery/paths.ts";
import { endProcessesOf, recover } from "../delivery/recovery.ts";
import { runnerContext } from "../delivery/runner_context.ts";
import { wakeQuietly } from "../delivery/wake.ts";

const OWNER_PATIENCE_MS = GRACE_MS + 7000;

/** Stops the agents of a scope, and returns once nothing of theirs runs. */
export async function stopAgents(context: Context, scope: Scope): Promise<ErrorItem[]> {
  const agents = await markStopped(await context.store(), scope);
  const outcomes = await Promise.allSettled(agents.map((agent) => stopOne(context, agent)));
  context.ending.throwIfAborted();
  return outcomes.flatMap((outcome) =>
    outcome.status === "fulfilled" ? outcome.value : errorItem(outcome.reason)
  );
}

async function stopOne(context: Context, agent: AgentRecord): Promise<ErrorItem[]> {
  const store = await context.store();
  const { address, turnId } = agent;
  const here = isHere(store, agent);
  const errors: ErrorItem[] = [];
  const deadline = context.now() + OWNER_PATIENCE_MS;
  for await (const _ of turnId ? ticks([context.bell("changed")], context.ending, 50) : []) {
    if ((await reloadAgent(store, agent))?.turnId !== turnId) break;
    if (here) errors.push(...await closeIfOwnerless(context, agent));
    if (context.now() < deadline) continue;
    if (here) await endProcessesOf(context.home(), address, turnId!);
    const state = here
      ? "its processes are ended, but its owner does not respond"
      : `no owner on ${agent.host} has ended its turn`;
    const message =
      `${address} is marked as stopped; ${state}. The turn closes when an owner next looks.`;
    throw new RouseError(here ? "owner_unresponsive" : "host_offline", message, { agent: address });
  }
  if (here) await dismiss(context, agent);
  else await (await import("../delivery/remote.ts")).dismissRemote(context, agent);
  return errors;
}

/** Ends the open turn of a stopped agent, if its owner is dead. */
export async function closeIfOwnerless(context: Context, agent: AgentRecord): Promise<ErrorItem[]> {
  const home = context.home();
  {
    using lock = await tryLock(lockPath(home, agent));
    if (!lock) return [];
    const ended = await recover(context, agent);
    const log = new LogWriter(logDirectory(home, agent));
    if (ended) log.item(ended);
    log.flush();
  }
  // The second look: somebody may have resumed it, and taken us for its owner.
  return await wakeQuietly(context, [agent.address]);
}

/** Ends what the agent's runner keeps alive between turns. */
export async function dismiss(context: Context, agent: AgentRecord): Promise<void> {
  if (!agent.definition) return;
  const runner = await loadRunner(agent.definition.runner);
  // An env file that has gone missing must not keep an agent from being stopped.
  const options = { readsEnvFile: false };
  await runner.dismiss?.(await runnerContext(context, agent, context.ending, undefined, options));
}
