import type { Context } from "../delivery/context.ts";
import { isHere } from "../delivery/hosts.ts";
import { readAgentEnvFile } from "../delivery/runnable.ts";
import { inheritable } from "../identity/inheritance.ts";
import { loginsIn } from "../runners/payer.ts";
import { agentsIn, type Scope } from "../store/agents.ts";

/** Warns of each agent whose login is in the caller's environment alone, which no timer has. */
export async function warnOfLogins(context: Context, scope: Scope): Promise<void> {
  const store = await context.store();
  const inherited = inheritable(context.env);
  for (const agent of await store.read((sql) => agentsIn(sql, scope, "kind = 'model'"))) {
    const { runner, env, unset_env } = agent.definition!;
    const only = loginsIn(inherited, runner).find((name) => !unset_env.includes(name));
    if (!only || !isHere(store, agent)) continue;
    const own = { ...await readAgentEnvFile(agent).catch(() => ({})), ...env };
    if (loginsIn(own, runner).length > 0) continue;
    const message = `When a timer wakes ${agent.address}, it will not have this shell's ${only}. ` +
      `If that is its login, put it in a file and run "rouse update ${agent.address} --env-file FILE".`;
    context.warn("login_not_stored", message, agent.address);
  }
}
