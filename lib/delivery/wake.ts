// The one way in which agents are woken.
import type { AgentActive, AgentSpawned } from "../../schemas/agents.ts";
import { errorItem, isErrorItem } from "../../schemas/error.ts";
import type { Output } from "../util/output.ts";
import type { ErrorItem } from "../../schemas/stream.ts";
import { attempt } from "../util/files.ts";
import { isLocked } from "../process/lock.ts";
import { type AgentRecord, agentsWithWork } from "../store/agents.ts";
import type { Context } from "./context.ts";
import { isHere } from "./hosts.ts";
import { lockPath } from "./paths.ts";

/** Follows the last resolution of a delivery. */
export const MARKER = "AllAgentsActive" as const;

/** What became of one target. */
export type Resolution = AgentActive | AgentSpawned | ErrorItem;

/** What to deliver, and how. */
export interface Order {
  /** These absolute addresses; or with null, the caller's strict descendants. */
  only: string[] | null;
  watch: boolean;
}

// One argument may have 128 KiB on Linux.
const ADDRESS_BYTES_A_CHILD = 100_000;

/** Whether a live process holds the agent's lock on this host. False if that cannot be told. */
export function hasOwner(context: Context, agent: AgentRecord): boolean {
  return attempt(() => isLocked(lockPath(context.home(), agent))) === true;
}

/** Wakes the agents that have work: in this process if `stream`, else in a detached one. */
export async function* deliver(
  context: Context,
  order: Order,
  stream: boolean,
): AsyncGenerator<Output<Resolution | typeof MARKER>> {
  const scope = order.only ? { exactly: order.only } : { below: [context.caller.address] };
  // A detached child's parent has checked the names, and one removed since then is no error.
  const store = await context.store();
  const targets = await agentsWithWork(store, scope, !context.detached);
  if (!stream && order.watch) {
    return yield* (await import("./detached.ts")).watchDetached(context, order);
  }
  const local = targets.filter((agent) => isHere(store, agent));
  // Other hosts are the business of a child's parent, and a watcher minds only its own.
  const elsewhere = resolveElsewhere(context, context.detached || order.watch ? [] : targets);
  if (stream && (order.watch || local.length > 0)) {
    const { deliverInProcess } = await import("./in_process.ts");
    return yield* deliverInProcess(context, local, order.watch ? scope : null, elsewhere);
  }
  yield* resolveDetached(context, local, order);
  yield await elsewhere;
  if (local.length < targets.length) context.ending.throwIfAborted();
  yield MARKER;
}

/** Starts on the targets of other hosts. It never rejects: a failure is each target's error. */
async function resolveElsewhere(context: Context, targets: AgentRecord[]): Promise<Resolution[]> {
  const store = await context.store();
  const remote = targets.filter((agent) => !isHere(store, agent));
  if (remote.length === 0) return [];
  return await (await import("./remote.ts")).wakeRemote(context, remote).catch((error) =>
    remote.map(({ address }) => ({ ...errorItem(error), agent_instance_hierarchy: address }))
  );
}

/** Wakes these agents if they have work, wherever they are in the tree. Waits for no turn. */
export async function* wake(context: Context, addresses: string[]): AsyncGenerator<Resolution> {
  const store = await context.store();
  for (const left = [...new Set(addresses)]; left.length > 0;) {
    let bytes = 0;
    const over = left.findIndex(({ length }) => (bytes += length + 3) > ADDRESS_BYTES_A_CHILD);
    const only = left.splice(0, over < 0 ? left.length : over);
    const targets = await agentsWithWork(store, { exactly: only });
    const elsewhere = resolveElsewhere(context, targets);
    const local = targets.filter((agent) => isHere(store, agent));
    for await (const some of resolveDetached(context, local, { only, watch: false })) yield* some;
    yield* await elsewhere;
    if (local.length < targets.length) context.ending.throwIfAborted();
  }
}

async function* resolveDetached(
  context: Context,
  targets: AgentRecord[],
  order: Order,
): AsyncGenerator<Resolution[]> {
  // If all have an owner, a child would only find the same.
  if (targets.every((agent) => hasOwner(context, agent))) {
    yield targets.map(({ address }) => ({
      type: "AgentActive",
      agent_instance_hierarchy: address,
    }));
  } else yield* (await import("./detached.ts")).deliverDetached(context, order);
}

/** As `wake`, for a caller that reports only what went wrong. */
export async function wakeQuietly(context: Context, addresses: string[]): Promise<ErrorItem[]> {
  return (await Array.fromAsync(wake(context, addresses))).filter(isErrorItem);
}
