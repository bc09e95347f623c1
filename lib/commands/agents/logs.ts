import * as z from "zod/mini";
import { resolveAddress } from "../../../schemas/address.ts";
import { flag, required } from "../../../schemas/requests.ts";
import { localLog } from "../../delivery/following.ts";
import { lastEndedTurn, LogReader } from "../../logs/reader.ts";
import { command } from "../../requests/command.ts";
import { getAgent, reloadAgent } from "../../store/agents.ts";
import { fileBell, ticks } from "../../util/bell.ts";

export default command({
  summary: "Replay an agent's stream.",
  example: "rouse logs tester --last --jq .text --raw",
  fields: {
    agent: required(z.string(), "AGENT", "Whose stream."),
    follow: flag("Stay, and print more as it comes."),
    last: flag("Start at the last turn."),
  },
  positional: ["agent"],
  items: ["Waiting", "TurnStarted", "Text", "Stderr", "Event", "TurnEnded"],
  async *run({ agent: name, follow, last }, context) {
    const store = await context.store();
    const agent = await getAgent(store, resolveAddress(context.caller.address, name));
    const directory = await localLog(context, agent);
    const from = last && agent.turn
      ? { position: agent.turn.log, lastEnded: agent.turns - 1 }
      : null;
    const reader = new LogReader(store, agent, directory, from, false);
    if (!follow) {
      if (!from) yield* reader.read();
      // A turn that `doctor` closed, or whose owner was killed at its end, has no end in the log.
      return yield* reader.finish(from ? agent.turns : lastEndedTurn(agent));
    }
    for await (const _ of ticks([fileBell(directory)], context.signal, 1000)) {
      yield* reader.read();
      if (!await reloadAgent(store, agent)) return;
    }
    context.signal.throwIfAborted();
  },
});
