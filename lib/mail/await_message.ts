// Waiting until one message is settled.
import { relayedError, RouseError } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import type { ErrorItem } from "../../schemas/stream.ts";
import type { Context } from "../delivery/context.ts";
import type { LogReader } from "../logs/reader.ts";
import { markReported } from "../store/dead_mail.ts";
import { haltedError } from "../store/halting.ts";
import { type Opened, openMessage } from "../store/message_items.ts";
import { locateMessage } from "../store/messages.ts";
import { outageText } from "../store/outage.ts";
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
    const { row, agent } = await locateMessage(store, id);
    if (row.state !== "pending" && row.state !== "in_turn") {
      if (reader && row.turn) yield* reader.finish(row.turn);
      break;
    }
    // No further than the turn that could be the message's last.
    if (reader) yield* reader.read(row.state === "in_turn" ? agent.turns : agent.turns + 1);
    if (agent.halt && row.state === "pending") throw haltedError(agent);
    const { waiting, trouble, definition } = agent;
    if (!impatient) yield* waiter.outagesOf([agent]);
    else if (
      waiting?.reason === "service" && trouble && trouble.turns >= definition!.max_attempts
    ) {
      const message = `${outageText(agent)} "rouse queue open ${id} --wait" waits for the answer.`;
      throw new RouseError("service_unavailable", message, { agent: agent.address });
    }
    await waiter.waitsFor([agent]);
    const [error] = await waiter.keepAwake([agent]);
    if (error) throw relayedError(error, agent.address);
  }
  return await openMessage(store, id);
}

/** Ends a wait whose message will never be done. That counts as the report of its death. */
export async function requireDone(context: Context, message: Message): Promise<void> {
  if (message.state === "done") return;
  await markReported(await context.store(), [{ ...message, id: Number(message.id) }]);
  throw notDoneError(message, message.agent_instance_hierarchy);
}
