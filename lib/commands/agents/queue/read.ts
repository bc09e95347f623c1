import { RouseError } from "../../../../schemas/error.ts";
import type { Message } from "../../../../schemas/mail.ts";
import { flag, option, positive } from "../../../../schemas/requests.ts";
import type { Context } from "../../../delivery/context.ts";
import { confirmVerified } from "../../../identity/verified.ts";
import { Waiter } from "../../../mail/waiter.ts";
import { command } from "../../../requests/command.ts";
import { readerOf } from "../../../runners/tmux/reader.ts";
import { hasPendingMail } from "../../../store/agents.ts";
import { takeMail } from "../../../store/queue.ts";

/** Takes a page at a time, so that a reader who goes away leaves the rest pending. */
async function* takeAll(
  context: Context,
  bytes: number | null | undefined,
): AsyncGenerator<Message[], { tookAny: boolean; heldBack: boolean }> {
  // What an item has besides its text.
  const room = bytes ? { bytes, overhead: 250, atLeastOne: true } : undefined;
  for (let tookAny = false;; tookAny = true) {
    context.signal.throwIfAborted();
    const { messages, heldBack } = await takeMail(
      await context.store(),
      readerOf(context),
      room,
    );
    if (messages.length === 0) return { tookAny, heldBack };
    yield await confirmVerified(context.home(), messages);
    if (room) return { tookAny: true, heldBack };
  }
}

export default command({
  summary: "Take the caller's own pending mail.",
  details: "What an agent takes during a turn is done only if that turn ends well.",
  example: "rouse inbox --wait --timeout 1h",
  fields: {
    wait: flag("If there is none, wait for some."),
    max_bytes: option(positive, "N", "Take only about this much, but at least one message."),
  },
  items: ["Message"],
  async *run({ wait, max_bytes }, context) {
    if (!wait && !context.hasStore()) return;
    const { address } = context.caller;
    const store = await context.store();
    for (;;) {
      const { tookAny, heldBack } = yield* takeAll(context, max_bytes);
      if (tookAny || !wait) return;
      if (heldBack) {
        const message =
          `The next message for ${address} must have a turn of its own, and nothing ` +
          "overtakes it. End this turn; the mail follows.";
        throw new RouseError("needs_own_turn", message, { agent: address });
      }
      await using waiter = new Waiter(context);
      for await (const _ of waiter.changes()) {
        if (await hasPendingMail(store, address)) break;
        await waiter.waitsFor([]);
      }
    }
  },
});
