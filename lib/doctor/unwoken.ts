// Mail that is due, with no process to see to it.
import { ROOT } from "../../schemas/address.ts";
import { hasOwner } from "../delivery/agent_lock.ts";
import { hasSleeper } from "../delivery/clock.ts";
import type { Context } from "../delivery/context.ts";
import { isHere } from "../delivery/hosts.ts";
import { agentsWithWork, subtree } from "../store/agents.ts";
import { nextFiring } from "../store/timers.ts";
import { sleep } from "../util/time.ts";
import type { Problem } from "./verdict.ts";

// A send that has just committed needs about this long, at worst, to start an owner.
const WAKING_MS = 1000;

/** Each by a key that changes if anything is done about it. */
async function look(context: Context): Promise<Map<string, Problem>> {
  const store = await context.store();
  const found = new Map<string, Problem>();
  for (const record of await agentsWithWork(store, subtree(ROOT, true))) {
    const { address: agent, draining, host, turns } = record;
    const here = isHere(store, record);
    // One whose owner began and then died is reported as that.
    if (draining || (here && hasOwner(context, record))) continue;
    const where = here ? "" : ` Its host ${host} needs "rouse deliver --watch".`;
    const message = `${agent} has pending mail, and nobody has woken it.${where}`;
    found.set(`${agent} ${turns}`, { agent, message, mend: `rouse deliver --only ${agent}` });
  }
  if (await nextFiring(store) !== null && !hasSleeper(context)) {
    const message = "There is timed mail, and no process sleeps for it.";
    found.set("clock", { message, mend: "rouse deliver" });
  }
  return found;
}

/** The agents that nobody woke, and timed mail without a sleeper. */
export async function unwokenMail(context: Context): Promise<Problem[]> {
  const before = await look(context);
  if (before.size === 0) return [];
  await sleep(WAKING_MS, context.signal);
  return [...await look(context)].flatMap(([key, problem]) => before.has(key) ? problem : []);
}
