import { required, text } from "../../../../schemas/fields.ts";
import { confirmVerified } from "../../../identity/verified.ts";
import { withdraw } from "../../../store/queue.ts";
import { command } from "../../../requests/command.ts";

export default command({
  summary: "Withdraw a pending message that the caller or a descendant sent.",
  example: "rouse queue delete 7",
  fields: { id: required(text(), "ID", "The message.") },
  positional: ["id"],
  items: ["Message"],
  async *run({ id }, context) {
    const message = await withdraw(await context.store(), context.caller.address, id);
    yield await confirmVerified(context.home(), [message]);
  },
});
