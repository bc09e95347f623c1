import { inheritable } from "../identity/inheritance.ts";
import type { LogWriter } from "../logs/writer.ts";
import { installShim } from "../process/self.ts";
import { afterUpgrades } from "../process/upgrades.ts";
import { keepPayer } from "../runners/payer.ts";
import type { RunnerContext } from "../runners/runner.ts";
import { type AgentRecord, standingTurn } from "../store/agents.ts";
import { saveConversation, setWaiting } from "../store/end_turn.ts";
import { retryTransient } from "../store/transient.ts";
import type { Env } from "../util/environment.ts";
import type { Context } from "./context.ts";
import { agentEnvironment } from "./environment.ts";
import { checkDefinitionOrigin } from "./hosts.ts";
import { runnerDirectory } from "./paths.ts";
import { readAgentEnvFile } from "./runnable.ts";

// The same for all agents of one owner.
const shared = new WeakMap<Context, { inherited: Env; rouse: string }>();

/** What a runner is given of an agent. The env file is read now. */
export async function runnerContext(
  context: Context,
  agent: AgentRecord,
  signal: AbortSignal,
  log?: LogWriter,
  { readsEnvFile = true } = {},
): Promise<RunnerContext> {
  const home = context.home();
  const store = await context.store();
  const distrust = await checkDefinitionOrigin(home, store, agent);
  if (distrust) throw distrust;
  const common = shared.get(context) ??
    { inherited: inheritable(context.env), rouse: installShim(home, context.self()) };
  shared.set(context, common);
  const definition = afterUpgrades(agent.definition!, context.env.PATH);
  let waitingFor: string | null = null;
  const directory = runnerDirectory(home, agent);
  const envFile = readsEnvFile ? await readAgentEnvFile(agent) : {};
  const env = agentEnvironment({ ...agent, definition }, { ...common, envFile, home });
  return {
    agent: agent.address,
    definition,
    continuation: agent.continuation,
    memory: agent.memory,
    env: keepPayer({ definition, directory, env }),
    standingTurn: standingTurn(agent),
    home,
    directory,
    rouse: common.rouse,
    signal,
    remember: (continuation, memory) =>
      retryTransient(signal, () => saveConversation(store, agent, { continuation, memory })),
    async waitingForPerson(detail: string | null, mayBeAway?: boolean): Promise<void> {
      if (detail === waitingFor) return;
      waitingFor = detail;
      const waiting = detail === null ? null : { reason: "person" as const, detail };
      await retryTransient(signal, () => setWaiting(store, agent, waiting, mayBeAway));
      if (waiting) log?.item({ type: "Waiting", ...waiting });
    },
  };
}
