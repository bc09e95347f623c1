import { resolveAddress } from "../../../schemas/address.ts";
import { required, text } from "../../../schemas/fields.ts";
import { command } from "../../requests/command.ts";
import { MESSAGE, MESSAGE_ITEMS, sendAndWake } from "../../mail/messaging.ts";
import { otherRepository } from "../../agents/other_repository.ts";
import { readDraft } from "../../mail/sending.ts";

export default command({
  summary: "Queue a message, and wake its recipient.",
  example: 'rouse send tester "Run the suite" --wait',
  fields: { to: required(text(), "TO", "The recipient."), ...MESSAGE },
  positional: ["to", "text"],
  items: MESSAGE_ITEMS,
  async *run(request, context) {
    const to = resolveAddress(context.caller.address, request.to);
    const draft = await readDraft(context, request, to);
    yield await otherRepository(context, request.to);
    yield* sendAndWake(context, request, draft);
  },
});
