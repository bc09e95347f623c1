import * as z from "zod/mini";
import { isBelow, resolveAddress } from "../../../schemas/address.ts";
import { badInput, refused } from "../../../schemas/error.ts";
import { flag, required } from "../../../schemas/requests.ts";
import { create, CREATION } from "../../agents/creating.ts";
import { otherRepository } from "../../agents/other_repository.ts";
import { describeAgents } from "../../agents/status.ts";
import { callersPath } from "../../delivery/context.ts";
import { auditLedger, ledgerDamaged } from "../../identity/ledger.ts";
import { MESSAGE, MESSAGE_ITEMS, sendAndWake } from "../../mail/messaging.ts";
import { readDraft, textFields } from "../../mail/sending.ts";
import { command } from "../../requests/command.ts";

/** The send checks again. This keeps one that is bound to fail from leaving an agent behind. */
async function requireSoundLedger(home: string): Promise<void> {
  const { problems } = await auditLedger(home);
  if (problems.length > 0) throw ledgerDamaged(home, problems);
}

export default command({
  summary: "Create an agent below the caller. With text, go on as message does.",
  details:
    "The directory, the program and PATH are stored, so a wake from anywhere runs the same thing.",
  example: 'rouse spawn clock "What time is it?" --wait --pretty -- date',
  fields: {
    name: required(z.string(), "NAME", "Its address."),
    ensure: flag("If it exists, leave it as it is and go on."),
    ...CREATION,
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
    const forWorktree = (["setup", "base"] as const).find((name) => request[name]);
    if (forWorktree && !request.worktree) {
      throw badInput(
        "bad_request",
        `--${forWorktree} is for a new worktree. Give --worktree BRANCH too.`,
      );
    }
    const sends = textFields(request).length > 0 ||
      Object.keys(MESSAGE).some((name) => request[name as keyof typeof MESSAGE]);
    const draft = sends ? await readDraft(context, request, address) : null;
    if (request.verified) await requireSoundLedger(context.home());

    const created = await create(context, request, address);
    if (created) {
      const { runner, cwd } = created;
      yield { type: "AgentCreated", agent_instance_hierarchy: address, runner, cwd };
    }
    if (!created && !request.ensure) {
      const message =
        `${address} exists already. Use --ensure to keep it, or "rouse update" to change it.`;
      throw badInput("agent_exists", message, address);
    }
    if (!created) {
      yield await describeAgents(context, { exactly: [address] });
      const meant = request.cwd ? callersPath(context, request.cwd) : undefined;
      yield await otherRepository(context, request.name, meant);
    }
    if (draft) yield* sendAndWake(context, request, draft);
  },
});
