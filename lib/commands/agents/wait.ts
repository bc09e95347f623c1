import * as z from "zod/mini";
import { resolveAddress } from "../../../schemas/address.ts";
import type { AgentIdle } from "../../../schemas/agents.ts";
import { errorItem } from "../../../schemas/error.ts";
import { flag, option } from "../../../schemas/requests.ts";
import { notDoneError } from "../../mail/await_message.ts";
import { Waiter } from "../../mail/waiter.ts";
import { command } from "../../requests/command.ts";
import { requireAny, type Scope, subtree } from "../../store/agents.ts";
import { type Death, deathsIn, markReported } from "../../store/dead_mail.ts";
import { haltedError } from "../../store/halting.ts";
import { surveyWork } from "../../store/waits.ts";

export default command({
  summary: "Wait until none of these agents has work, and wake any that lacks an owner.",
  details: "It reports an error for each message that dies meanwhile, each dead one that no " +
    "waiting command has reported yet, and each halted agent that has mail.",
  example: "rouse wait --timeout 10m",
  fields: {
    agents: option(z.array(z.string()), "AGENT", "Whom to wait for. All descendants by default."),
    recursive: flag("Also their descendants."),
  },
  positional: ["agents"],
  items: ["AgentIdle"],
  async *run({ agents, recursive }, context) {
    const caller = context.caller.address;
    const exactly = (agents ?? []).map((agent) => resolveAddress(caller, agent));
    if (exactly.length === 0 && !context.hasStore()) return;
    const store = await context.store();
    for (const address of exactly) await requireAny(store, subtree(address, recursive));
    const scope: Scope = exactly.length > 0
      ? { exactly, below: recursive ? exactly : [] }
      : { below: [caller] };

    const nameOf = ({ id, attempt }: Death): string => `${id}@${attempt}`;
    const known = new Set(
      (await deathsIn(store, scope)).filter((it) => !it.unreported).map(nameOf),
    );

    // Those that cannot be woken are reported once, and not waited for.
    const hopeless = new Set<string | undefined>();
    await using waiter = new Waiter(context);
    for await (const _ of waiter.changes()) {
      const { working, resting } = await surveyWork(store, scope, hopeless);
      if (resting) {
        const deaths = (await deathsIn(store, scope)).filter((it) => !known.has(nameOf(it)));
        yield deaths.map((it) => errorItem(notDoneError({ ...it, state: "dead" }, it.address)));
        await markReported(store, deaths);
        yield resting.map(({ agent, hasMail }) =>
          hasMail
            ? errorItem(haltedError(agent))
            : { type: "AgentIdle", agent_instance_hierarchy: agent.address } satisfies AgentIdle
        );
        return;
      }
      yield waiter.outagesOf(working);
      await waiter.waitsFor(working);
      const errors = await waiter.keepAwake(working);
      for (const error of errors) hopeless.add(error.agent_instance_hierarchy);
      yield errors;
    }
  },
});
