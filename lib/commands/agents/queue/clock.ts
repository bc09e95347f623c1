import { holdClock } from "../../../delivery/clock.ts";
import { workAsOwner } from "../../../delivery/in_process.ts";
import { command } from "../../../requests/command.ts";

export default command({
  summary: "Sleep for timed mail and fire it, until there is none.",
  details:
    "Sends, deliver and wait start this by themselves. It returns at once if another does it.",
  example: "rouse queue clock",
  fields: {},
  items: [],
  async *run(_request, context) {
    if (context.hasStore()) yield* workAsOwner(context, () => holdClock(context));
  },
});
