import { required, text } from "../../../../schemas/fields.ts";
import { confirmVerified } from "../../../identity/verified.ts";
import { wakeQuietly } from "../../../delivery/wake.ts";
import { retryMessage } from "../../../store/queue.ts";
import { command } from "../../../requests/command.ts";

export default command({
  summary: "Queue a dead message again, and wake its agent.",
  example: "rouse queue retry 7",
  fields: { id: required(text(), "ID", "The message.") },
  positional: ["id"],
  items: ["Message"],
  async *run({ id }, context) {
    const { address, turn } = context.caller;
    const message = await retryMessage(await context.store(), address, id, turn);
    yield await confirmVerified(context.home(), [message]);
    yield await wakeQuietly(context, [message.agent_instance_hierarchy]);
  },
});
