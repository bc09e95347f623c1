import * as z from "zod/mini";
import { isBelow, resolveAddress } from "../../../schemas/address.ts";
import { badInput, refused } from "../../../schemas/error.ts";
import { flag, required } from "../../../schemas/fields.ts";
import { describeAgents } from "../../delivery/status.ts";
import { createAgent } from "../../store/lifecycle.ts";
import { command } from "../command.ts";
import { continuationOf, define, DEFINITION } from "../defining.ts";
import { MESSAGE, MESSAGE_ITEMS, sendAndWake } from "../messaging.ts";
import { readLetter, textFields } from "../sending.ts";

export default command({
  summary: "Create an agent below the caller. With text, go on as message does.",
  details:
    "The directory, the program and PATH are stored, so a wake from anywhere runs the same thing.",
  example: 'rouse spawn echo "Hello" --wait -- cat',
  fields: {
    name: required(z.string(), "NAME", "Its address."),
    ensure: flag("If it exists, leave it as it is and go on."),
    ...DEFINITION,
    ...MESSAGE,
  },
  positional: ["name", "text"],
  rest: "command",
  items: ["AgentCreated", "Agent", ...MESSAGE_ITEMS],
  async *run(request, context) {
    const { caller } = context;
    const address = resolveAddress(caller.address, request.name);
    if (!isBelow(address, caller.address)) {
      const message =
        `Cannot spawn ${address}: it is not below the caller ${caller.address}. Choose a name that is.`;
      throw refused("not_permitted", message, address);
    }
    const sends = textFields(request).length > 0 ||
      Object.keys(MESSAGE).some((name) => request[name as keyof typeof MESSAGE]);
    const letter = sends ? await readLetter(context, request, address) : null;

    const scope = { exactly: [address] };
    let created = false;
    if (!context.hasStore() || (await describeAgents(context, scope)).length === 0) {
      const continuation = continuationOf(request) ?? null;
      const definition = await define(context, request);
      const by = { address: caller.address, isAgent: caller.session !== null };
      const agent = { uid: crypto.randomUUID(), address, definition, continuation };
      created = await createAgent(await context.store(), by, agent);
      const { runner, cwd } = definition;
      if (created) yield { type: "AgentCreated", agent_instance_hierarchy: address, runner, cwd };
    }
    if (!created && !request.ensure) {
      const message =
        `${address} exists already. Use --ensure to keep it, or "rouse update" to change it.`;
      throw badInput("agent_exists", message, address);
    }
    if (!created) yield await describeAgents(context, scope);
    if (letter) yield* sendAndWake(context, request, letter);
  },
});
