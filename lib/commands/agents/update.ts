import { badInput } from "../../../schemas/error.ts";
import { flag } from "../../../schemas/requests.ts";
import { continuationOf, define, DEFINITION } from "../../agents/defining.ts";
import { redefineHere, warnIfShared } from "../../agents/definitions.ts";
import { describeAgents } from "../../agents/status.ts";
import { descendant, TARGET } from "../../agents/steering.ts";
import { dismiss } from "../../delivery/dismiss.ts";
import { requireHere } from "../../delivery/hosts.ts";
import { command } from "../../requests/command.ts";
import { loadRunner } from "../../runners/registry.ts";
import { getAgent } from "../../store/agents.ts";

export default command({
  summary: "Change an agent's options, from its next turn on.",
  details:
    "What is not given stays. An empty --check, --env-file, --model, --instructions or --setup-workers clears it. " +
    "A wait for a retry or for a vendor's limit ends.",
  example: "rouse update tester --batch-size 1 --turn-timeout 10m",
  fields: {
    agent: TARGET.agent,
    reset: flag("Drop the continuation, and any that a running turn goes on to give."),
    brief: flag("With --reset: begin the new conversation with a briefing on the old."),
    ...DEFINITION,
  },
  positional: ["agent"],
  rest: "command",
  items: ["Agent"],
  async *run(request, context) {
    const address = descendant(context, request.agent, "update");
    if (request.reset && request.continuation) {
      throw badInput("bad_request", "--reset and --continuation contradict each other. Give one.");
    }
    if (request.brief && !request.reset) {
      throw badInput("bad_request", "--brief is for a new conversation. Add --reset.");
    }
    const continuation = request.reset ? null : continuationOf(request);
    const store = await context.store();
    // Again, if another update came in between.
    for (let done = false; !done;) {
      const agent = await getAgent(store, address);
      if (!agent.stored) {
        throw badInput(
          "is_mailbox",
          `Cannot update ${address}: a mailbox has no options.`,
          address,
        );
      }
      requireHere(store, agent, "update");
      const definition = await define(context, request, agent.stored);
      const changesRunner = definition.runner !== agent.stored.runner;
      if (
        changesRunner && continuation === undefined && (agent.continuation !== null || agent.turnId)
      ) {
        const message =
          `Another runner cannot carry on the conversation of ${address}. Add --reset --brief.`;
        throw badInput("bad_request", message, address);
      }
      if (request.brief && !(await loadRunner(definition.runner)).isModel) {
        throw badInput("bad_request", `--brief is for a model, and ${address} runs a program.`);
      }
      const brief = request.brief ? { afterTurn: 0 } : undefined;
      done = await redefineHere(context, agent, definition, continuation, brief);
      // The new runner would never end what the old one keeps alive.
      if (done && changesRunner) await dismiss(context, agent);
    }
    if (continuation) await warnIfShared(context, address);
    yield await describeAgents(context, { exactly: [address] });
  },
});
