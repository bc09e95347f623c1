// Waiting until one message is settled.
import { relayedError, RouseError } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import type { ErrorItem, TurnEnded } from "../../schemas/stream.ts";
import type { Context } from "../delivery/context.ts";
import type { LogReader } from "../logs/reader.ts";
import { haltedError } from "../store/halting.ts";
import { locateMessage, openMessage } from "../store/messages.ts";
import { fileBell } from "../util/bell.ts";
import type { Ndjson } from "../util/output.ts";
import type { Waiter } from "./waiter.ts";

/** The error for a message that will never be done. */
export function notDoneError(
  { id, state, reason, agent_instance_hierarchy: agent }: Message,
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
 * `reader`, yields that agent's stream up to the end of the message's last turn.
 */
export async function* awaitMessage(
  context: Context,
  waiter: Waiter,
  id: string,
  reader?: LogReader,
): AsyncGenerator<Ndjson | ErrorItem, { message: Message; ended: TurnEnded | null }> {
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
    await waiter.waitsFor([agent]);
    const [error] = await waiter.keepAwake([agent]);
    if (error) throw relayedError(error, agent.address);
  }
  return await openMessage(store, id);
}
