import * as z from "zod/mini";
import { required } from "../../../../schemas/requests.ts";
import { confirmVerified } from "../../../identity/verified.ts";
import { command } from "../../../requests/command.ts";
import { retryMessage } from "../../../store/queue.ts";

export default command({
  summary: "Queue a dead message again, and wake its agent.",
  example: "rouse queue retry 7",
  fields: { id: required(z.string(), "ID", "The message.") },
  positional: ["id"],
  items: ["Message"],
  async *run({ id }, context) {
    const { address, turn } = context.caller;
    const message = await retryMessage(await context.store(), address, id, turn);
    yield await confirmVerified(context.home(), [message]);
  },
});
