// Waiting until one message is settled.
import { relayedError, RouseError } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import type { ErrorItem } from "../../schemas/stream.ts";
import type { Context } from "../delivery/context.ts";
import type { LogReader } from "../logs/reader.ts";
import type { AgentRecord } from "../store/agent_record.ts";
import { markReported } from "../store/dead_mail.ts";
import { haltedError } from "../store/halting.ts";
import { type FailedInput, stuckText } from "../store/joins.ts";
import { type Opened, openMessage } from "../store/message_items.ts";
import { isSettled } from "../store/messages.ts";
import { outageText } from "../store/outage.ts";
import { locateWithProspects } from "../store/prospects.ts";
import { fileBell } from "../util/bell.ts";
import type { Ndjson } from "../util/output.ts";
import type { Waiter } from "./waiter.ts";

/** The error for a message that will never be done. */
export function notDoneError(
  { id, state, reason }: { id: string | number; state: string; reason?: string | null },
  agent: string,
): RouseError {
  const next = state === "dead" ? `\n"rouse queue retry ${id}" queues it again.` : "";
  return new RouseError(
    state === "dead" ? "message_dead" : "message_withdrawn",
    `Message ${id} to ${agent} is ${state}. ${reason}${next}`,
    { agent },
  );
}

/** The error for a join that an input keeps from going on. */
export function inputFailedError(failed: FailedInput, agent?: string): RouseError {
  return new RouseError("input_failed", stuckText(failed), { agent });
}

/** An agent with a fallback that is not known to be out is about to go on. */
function hasUsedUpTries({ waiting, trouble, definition, vendors }: AgentRecord): boolean {
  const allOut = Object.keys(vendors.out).length >= (definition!.fallbacks?.length ?? 0);
  return waiting?.reason === "service" && allOut &&
    (trouble?.turns ?? 0) >= definition!.max_attempts;
}

/**
 * Waits until the message is done, dead or withdrawn, and keeps its agent awake meanwhile. With a
 * `reader`, yields that agent's stream up to the end of the message's last turn. An `impatient`
 * wait gives up on an outage of the agent's service.
 */
export async function* awaitMessage(
  context: Context,
  waiter: Waiter,
  id: string,
  { reader, impatient }: { reader?: LogReader; impatient?: boolean } = {},
): AsyncGenerator<Ndjson | ErrorItem, Opened> {
  const store = await context.store();
  for await (const _ of waiter.changes(...reader ? [fileBell(reader.directory)] : [])) {
    const { row, agent, prospects } = await locateWithProspects(store, id);
    if (isSettled(row)) {
      if (reader && row.turn) yield* reader.finish(row.turn);
      break;
    }
    // No further than the turn that could be the message's last.
    if (reader) {
      yield* reader.read(agent.turnId && row.state !== "pending" ? agent.turns : agent.turns + 1);
    }
    const { agents, parkedAt, failed, questions, messages } = prospects;
    if (failed[0]) throw inputFailedError(failed[0], agent.address);
    const halted = [...agents, ...parkedAt]
      .find(({ halt, turnId }) => halt && (!turnId || row.state === "pending"));
    if (halted) throw haltedError(halted);
    const down = impatient && agents.find(hasUsedUpTries);
    if (down) {
      const message = `${outageText(down)} "rouse queue open ${id} --wait" waits for the answer.`;
      throw new RouseError("service_unavailable", message, { agent: down.address });
    }
    yield* waiter.warnings(impatient ? [] : agents, questions);
    await waiter.waitsFor([agent, ...agents.filter((it) => it.id !== agent.id)]);
    const [error] = await waiter.keepAwake(agents, messages.some((it) => it.fire_at !== null));
    if (error) throw relayedError(error, error.agent_instance_hierarchy ?? agent.address);
  }
  return await openMessage(store, id);
}

/** Ends a wait whose message will never be done. That counts as the report of its death. */
export async function requireDone(context: Context, message: Message): Promise<void> {
  if (message.state === "done") return;
  await markReported(await context.store(), [{ ...message, id: Number(message.id) }]);
  throw notDoneError(message, message.agent_instance_hierarchy);
}
