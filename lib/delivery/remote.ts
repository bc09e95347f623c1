// Waking agents whose home is another host, through the watcher there.
import { errorItem, RouseError } from "../../schemas/error.ts";
import { ticks } from "../process/bell.ts";
import type { AgentRecord } from "../store/agents.ts";
import { endCall, placeCall, readCall } from "../store/calls.ts";
import type { Context } from "./context.ts";
import type { Resolution } from "./wake.ts";

// A watcher reconnects well within this after a restart of the database.
const ABSENCE_MS = 700;
const ANSWER_MS = 10_000;

/** Resolves each target by the word of its host's watcher, or else as `host_offline`. */
export async function wakeRemote(context: Context, targets: AgentRecord[]): Promise<Resolution[]> {
  const store = await context.store();
  const call = crypto.randomUUID();
  const hosts = [...new Set(targets.map(({ host }) => host))];
  await placeCall(store, call, targets);
  const started = context.now();
  const lastSeen = new Map(hosts.map((host) => [host, started]));
  for await (const _ of ticks([context.bell("changed")], context.ending, 100)) {
    const asked = context.now();
    const { answers, watched } = await readCall(store, call, hosts);
    for (const host of watched) lastSeen.set(host, asked);
    const isAwaited = ({ id, host }: AgentRecord): boolean =>
      !answers.has(id) && asked - lastSeen.get(host)! < ABSENCE_MS && asked - started < ANSWER_MS;
    if (targets.some(isAwaited)) continue;
    await endCall(store, call);
    return targets.map(({ id, address, host }) => {
      const answer = answers.get(id);
      if (answer && !answer.error) {
        return { type: "AgentActive", agent_instance_hierarchy: address };
      }
      // Rebuilt, so that a row of a shared store cannot put just anything on the wire.
      const { code, message } = answer?.error ?? {
        code: "host_offline",
        message: `Cannot wake ${address}: no watcher answers on its host ${host}. Its mail stays ` +
          'queued. Run "rouse deliver --watch" there.',
      };
      return errorItem(new RouseError(String(code), String(message), { agent: address }));
    });
  }
  throw context.ending.reason;
}
