import * as z from "zod/mini";
import { required } from "../../../../schemas/requests.ts";
import { confirmVerified } from "../../../identity/verified.ts";
import { command } from "../../../requests/command.ts";
import { withdraw } from "../../../store/queue.ts";

export default command({
  summary: "Withdraw a pending, scheduled or parked message that the caller or a descendant sent.",
  details: "Withdrawing a question also withdraws the mail that is parked for it.",
  example: "rouse queue delete 7",
  fields: { id: required(z.string(), "ID", "The message.") },
  positional: ["id"],
  items: ["Message"],
  async *run({ id }, context) {
    const message = await withdraw(await context.store(), context.caller.address, id);
    yield await confirmVerified(context.home(), [message]);
  },
});
