import { badInput, RouseError } from "../../../schemas/error.ts";
import type { Context } from "../../delivery/context.ts";
import { requireHere } from "../../delivery/hosts.ts";
import { LogWriter } from "../../logs/writer.ts";
import { lockPath, logDirectory } from "../../delivery/paths.ts";
import { recover } from "../../delivery/recovery.ts";
import { checkRunnable } from "../../delivery/runnable.ts";
import { runnerContext } from "../../delivery/runner_context.ts";
import { wakeQuietly } from "../../delivery/wake.ts";
import { GRACE_MS } from "../../process/ending.ts";
import { attempt } from "../../util/files.ts";
import { tryLock, waitForLock } from "../../process/lock.ts";
import { after, onAbort } from "../../util/time.ts";
import { recordAttached, waitForAttachedCli } from "../../runners/attached.ts";
import { loadRunner } from "../../runners/registry.ts";
import type { Runner, RunnerContext } from "../../runners/runner.ts";
import { type AgentRecord, getAgent } from "../../store/agents.ts";
import { leave } from "../../store/halting.ts";
import { command } from "../../requests/command.ts";
import { descendant, TARGET } from "../../agents/steering.ts";

type Opening = Awaited<ReturnType<NonNullable<Runner["attach"]>>> & {
  agent: AgentRecord;
  seat: RunnerContext;
};

/** How to open the agent as it is now. Throws if it cannot be opened. */
async function openingOf(context: Context, address: string): Promise<Opening> {
  const store = await context.store();
  const agent = await getAgent(store, address);
  requireHere(store, agent, "attach to");
  const kind = agent.definition?.runner;
  const runner = kind && await loadRunner(kind);
  if (!runner?.attach) {
    const why = kind ? `the ${kind} runner has no interactive CLI` : "it is a mailbox";
    const instead = kind ? `logs ${address} --follow` : `queue list ${address}`;
    const message = `Cannot attach to ${address}: ${why}. See "rouse ${instead}".`;
    throw badInput("not_attachable", message, address);
  }
  if (!context.interactive) {
    const message = `Cannot attach to ${address} without a terminal. Run this in one.`;
    throw badInput("no_terminal", message, address);
  }
  const obstacle = await checkRunnable(agent);
  if (obstacle) throw obstacle;
  const seat = await runnerContext(context, agent, context.ending);
  return { ...await runner.attach(seat), agent, seat };
}

/** Gives the terminal to the program until it exits, and ends it if this command is to end. */
async function show({ command: [program, ...args], env, seat, shared }: Opening): Promise<void> {
  seat.signal.throwIfAborted();
  const options = { args, cwd: seat.definition.cwd, env: { ...seat.env, ...env }, clearEnv: true };
  const child = new Deno.Command(program!, options).spawn();
  using stack = new DisposableStack();
  if (!shared) stack.use(attempt(() => recordAttached(seat, child.pid)));
  stack.use(onAbort(seat.signal, () => {
    attempt(() => child.kill("SIGTERM"));
    stack.use(after(GRACE_MS, () => attempt(() => child.kill("SIGKILL"))));
  }));
  const { success, code } = await child.status;
  seat.signal.throwIfAborted();
  if (success) return;
  const message = `${program} exited with status ${code}. What it printed may say why.`;
  throw new RouseError("attach_failed", message, { agent: seat.agent });
}

/** Takes an owner's place: no turn runs until the person leaves. */
async function showAlone(context: Context, agent: AgentRecord): Promise<void> {
  const { address } = agent;
  const path = lockPath(context.home(), agent);
  const free = await tryLock(path);
  if (!free) {
    context.note?.(`Waiting until ${address} is free. "rouse stop ${address}" ends its turn.`);
  }
  using _lock = free ?? await waitForLock(path, context.signal);

  // A turn may have changed the conversation since the first look.
  const opening = await openingOf(context, address);
  if (opening.agent.id !== agent.id) {
    const message = `${address} was removed and spawned again meanwhile. Attach again.`;
    throw new RouseError("unknown_agent", message, { agent: address });
  }
  if (opening.agent.turnId) {
    const ended = await recover(context, opening.agent);
    const log = new LogWriter(logDirectory(context.home(), agent));
    if (ended) log.item(ended);
    log.flush();
  }
  try {
    await waitForAttachedCli(opening.seat);
    await opening.seat.waitingForPerson("A person is attached. Mail waits until they leave.");
    await show(opening);
  } finally {
    await leave(await context.store(), agent);
  }
}

export default command({
  summary: "Open an agent's conversation on this terminal, in its own interactive CLI.",
  details: "No turn runs meanwhile: mail waits, and is delivered when you leave. " +
    "A tmux agent's pane is shown as it is, and its turns go on.",
  example: "rouse attach reviewer",
  fields: { agent: TARGET.agent },
  positional: ["agent"],
  items: [],
  async *run(request, context) {
    const address = descendant(context, request.agent, "attach to");
    const opening = await openingOf(context, address);
    context.trapSignals?.();
    if (opening.shared) return await show(opening);
    try {
      await showAlone(context, opening.agent);
    } finally {
      // Senders took this process for an owner, so the wake is due even if the terminal has closed.
      const { signal } = new AbortController();
      yield await wakeQuietly({ ...context, signal, ending: signal }, [address]);
    }
  },
});
