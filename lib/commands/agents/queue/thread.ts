import * as z from "zod/mini";
import { flag, required } from "../../../../schemas/requests.ts";
import { threadOf } from "../../../report/thread.ts";
import { command } from "../../../requests/command.ts";

export default command({
  summary: "Show a message and all the mail that it caused, with answers and total spend.",
  example: "rouse queue thread 2 --pretty",
  fields: {
    id: required(z.string(), "ID", "The message."),
    root: flag("Start at the request that this message goes back to."),
  },
  positional: ["id"],
  items: ["Message", "Thread"],
  run: ({ id, root }, context) => threadOf(context, id, root === true),
});
