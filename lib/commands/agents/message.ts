import { resolveAddress } from "../../../schemas/address.ts";
import { required, text } from "../../../schemas/fields.ts";
import { command } from "../command.ts";
import { MESSAGE, MESSAGE_ITEMS, sendAndWake } from "../messaging.ts";
import { otherRepository } from "../other_repository.ts";
import { readLetter } from "../sending.ts";

export default command({
  summary: "Queue a message, and wake its recipient.",
  example: 'rouse send tester "Run the suite" --wait',
  fields: { to: required(text(), "TO", "The recipient."), ...MESSAGE },
  positional: ["to", "text"],
  items: MESSAGE_ITEMS,
  async *run(request, context) {
    const to = resolveAddress(context.caller.address, request.to);
    const letter = await readLetter(context, request, to);
    yield await otherRepository(context, request.to);
    yield* sendAndWake(context, request, letter);
  },
});
