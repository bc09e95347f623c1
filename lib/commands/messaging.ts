// What `message` and `spawn` share: queue, wake, and perhaps wait for the answer.
import { ROOT } from "../../schemas/address.ts";
import { badInput, isErrorItem } from "../../schemas/error.ts";
import { flag, type Parsed } from "../../schemas/fields.ts";
import type { Answer, Queued } from "../../schemas/mail.ts";
import type { Output } from "../../schemas/output.ts";
import { awaitMessage, undoneError } from "../delivery/await_message.ts";
import type { Context } from "../delivery/context.ts";
import { followFromNow } from "../delivery/following.ts";
import { Vigil } from "../delivery/waiting.ts";
import { type Resolution, wake } from "../delivery/wake.ts";
import { getAgent } from "../store/agents.ts";
import { locateMessage } from "../store/messages.ts";
import type { Letter, Receipt } from "../store/sending.ts";
import { queue, queuedItem, SEND } from "./sending.ts";

/** The fields of a send that wakes. */
export const MESSAGE = {
  ...SEND,
  wait: flag("Wait for the turn that holds the message, and print its answer."),
  follow: flag("As --wait, and show the agent's stream meanwhile."),
};

/** What a send that wakes prints. */
export const MESSAGE_ITEMS = ["Queued", "AgentActive", "AgentSpawned", "Value", "Answer"] as const;

/** Queues a letter and wakes its recipient. */
export async function* sendAndWake(
  context: Context,
  request: Parsed<typeof MESSAGE>,
  letter: Letter,
): AsyncGenerator<Output<Queued | Resolution | Answer>> {
  const waits = request.wait || request.follow;
  await using vigil = new Vigil(context);
  const agent = waits && letter.to !== ROOT
    ? await getAgent(await context.store(), letter.to)
    : null;
  if (waits && !agent?.definition) {
    const message =
      `Cannot wait for ${letter.to}: it is a mailbox, and runs no turns. Send without --wait.`;
    throw badInput("is_mailbox", message, letter.to);
  }
  if (agent) await vigil.waitsFor([agent]);
  const reader = agent && request.follow ? await followFromNow(context, agent) : undefined;

  const receipt = (await queue(context, request, [letter]))[0]!;
  yield queuedItem(receipt);
  const resolutions = await wakeFor(context, receipt);
  yield resolutions;
  if (!waits || resolutions.some(isErrorItem)) return;

  const { message, ended } = yield* awaitMessage(context, vigil, String(receipt.id), reader);
  if (message.state !== "done") throw undoneError(message);
  yield {
    type: "Answer",
    id: message.id,
    agent_instance_hierarchy: letter.to,
    text: ended?.result ?? null,
    ...(ended?.truncated && { truncated: true }),
  };
}

async function wakeFor(context: Context, { id, to, repeat }: Receipt): Promise<Resolution[]> {
  const resolutions = await Array.fromAsync(wake(context, [to]));
  if (resolutions.length > 0 || repeat) return resolutions;
  // An owner can be so quick that there is no work left to wake anybody for.
  const found = await locateMessage(await context.store(), String(id)).catch(() => null);
  const wasRun = found?.agent.definition && ["done", "dead"].includes(found.envelope.state);
  return wasRun ? [{ type: "AgentActive", agent_instance_hierarchy: to }] : [];
}
