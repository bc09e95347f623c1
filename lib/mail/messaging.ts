// What `message` and `spawn` share: queue, wake, and perhaps wait for the answer.
import { ROOT } from "../../schemas/address.ts";
import { badInput, errorItem, isErrorItem } from "../../schemas/error.ts";
import type { Answer, Queued } from "../../schemas/mail.ts";
import { flag, type Parsed } from "../../schemas/requests.ts";
import type { Context } from "../delivery/context.ts";
import { followFromNow } from "../delivery/following.ts";
import type { Resolution } from "../delivery/resolution.ts";
import { wake } from "../delivery/wake.ts";
import { getAgent } from "../store/agents.ts";
import { haltedError } from "../store/halting.ts";
import { locateMessage } from "../store/messages.ts";
import type { MessageDraft, Receipt } from "../store/sending.ts";
import type { Output } from "../util/output.ts";
import { awaitMessage, requireDone } from "./await_message.ts";
import { queue, queuedItem, SEND } from "./sending.ts";
import { Waiter } from "./waiter.ts";

/** The fields of a send that wakes. */
export const MESSAGE = {
  ...SEND,
  wait: flag("Wait for the turn that holds the message, and print its answer."),
  follow: flag("As --wait, and show the agent's stream meanwhile."),
};

/** What a send that wakes prints. */
export const MESSAGE_ITEMS = ["Queued", "AgentActive", "AgentSpawned", "Value", "Answer"] as const;

/** Queues a draft and wakes its recipient. */
export async function* sendAndWake(
  context: Context,
  request: Parsed<typeof MESSAGE>,
  draft: MessageDraft,
): AsyncGenerator<Output<Queued | Resolution | Answer>> {
  const waits = request.wait || request.follow;
  await using waiter = new Waiter(context);
  const agent = waits && draft.to !== ROOT ? await getAgent(await context.store(), draft.to) : null;
  if (waits && !agent?.definition) {
    const message =
      `Cannot wait for ${draft.to}: it is a mailbox, and runs no turns. Send without --wait.`;
    throw badInput("is_mailbox", message, draft.to);
  }
  if (agent) await waiter.waitsFor([agent]);
  const reader = agent && request.follow ? await followFromNow(context, agent) : undefined;

  const receipt = (await queue(context, request, [draft]))[0]!;
  yield queuedItem(receipt);
  const resolutions = await wakeFor(context, receipt, !waits);
  yield resolutions;
  if (!waits || resolutions.some(isErrorItem)) return;

  const { message, ended } = yield* awaitMessage(context, waiter, String(receipt.id), {
    reader,
    impatient: true,
  });
  await requireDone(context, message);
  yield {
    type: "Answer",
    id: message.id,
    agent_instance_hierarchy: draft.to,
    text: ended?.result ?? null,
    ...(ended?.truncated && { truncated: true }),
    ...(ended?.caveats && { caveats: ended.caveats }),
  };
}

async function wakeFor(
  context: Context,
  { id, to, repeat }: Receipt,
  warns: boolean,
): Promise<Resolution[]> {
  const resolutions = await Array.fromAsync(wake(context, [to]));
  if (resolutions.length > 0 || repeat) return resolutions;
  // An owner can be so quick that there is no work left to wake anybody for.
  const found = await locateMessage(await context.store(), String(id)).catch(() => null);
  if (warns && found?.agent.halt && found.row.state === "pending") {
    return [{ ...errorItem(haltedError(found.agent)), level: "warn" }];
  }
  const wasRun = found?.agent.definition && ["done", "dead"].includes(found.row.state);
  return wasRun ? [{ type: "AgentActive", agent_instance_hierarchy: to }] : [];
}
