import { isBelow, resolveAddress } from "../../../schemas/address.ts";
import type { Definition } from "../../../schemas/definition.ts";
import { badInput, refused } from "../../../schemas/error.ts";
import { flag, option, type Parsed, required, text, word } from "../../../schemas/fields.ts";
import type { Context } from "../../delivery/context.ts";
import { createHere } from "../../agents/definitions.ts";
import { describeAgents } from "../../agents/status.ts";
import { trySpawn } from "../../store/limits.ts";
import { command } from "../../requests/command.ts";
import { continuationOf, define, DEFINITION } from "../../agents/defining.ts";
import { MESSAGE, MESSAGE_ITEMS, sendAndWake } from "../../mail/messaging.ts";
import { otherRepository } from "../../agents/other_repository.ts";
import { callersPath, readDraft, textFields } from "../../mail/sending.ts";

const CREATION = {
  ...DEFINITION,
  worktree: option(word(), "BRANCH", "Give it a git worktree of its own, on this branch."),
  setup: option(word(), "COMMAND", "Run this with sh in the new worktree first."),
};

/** Creates the agent, with its worktree or not at all. Returns null if the address is taken. */
async function create(
  context: Context,
  request: Parsed<typeof CREATION>,
  address: string,
): Promise<Definition | null> {
  const { worktree: branch, setup } = request;
  const isTaken = async (): Promise<boolean> =>
    context.hasStore() && (await describeAgents(context, { exactly: [address] })).length > 0;
  if (await isTaken()) return null;
  const continuation = continuationOf(request) ?? null;
  const definition = await define(context, request);

  await using held = new AsyncDisposableStack();
  await using undo = new AsyncDisposableStack();
  if (branch) {
    const store = await context.store();
    const { addWorktree, lockAddress } = await import("../../agents/worktrees/add.ts");
    held.use(await lockAddress(context, address));
    if (await isTaken()) return null;
    // The store checks again. This spares a spawn that it would refuse the checkout and the setup.
    if (context.caller.session) await trySpawn(store, context.caller.address, address);
    const origin = definition.cwd;
    Object.assign(definition, await addWorktree(context, { origin, branch, setup }, undo));
    context.ending.throwIfAborted();
  }
  const agent = { uid: crypto.randomUUID(), address, definition, continuation };
  if (!await createHere(context, agent)) return null;
  undo.move();
  return definition;
}

/** The send checks again. This keeps one that is bound to fail from leaving an agent behind. */
async function requireSoundLedger(home: string): Promise<void> {
  const { auditLedger, ledgerDamaged } = await import("../../identity/ledger.ts");
  const { problems } = await auditLedger(home);
  if (problems.length > 0) throw ledgerDamaged(home, problems);
}

export default command({
  summary: "Create an agent below the caller. With text, go on as message does.",
  details:
    "The directory, the program and PATH are stored, so a wake from anywhere runs the same thing.",
  example: 'rouse spawn echo "Hello" --wait -- cat',
  fields: {
    name: required(text(), "NAME", "Its address."),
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
    if (request.setup && !request.worktree) {
      throw badInput("bad_request", "--setup prepares a new worktree. Give --worktree BRANCH too.");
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
