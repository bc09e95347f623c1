import { dirname } from "@std/path";
import { GIVEN, inheritable, isReserved } from "../identity/inheritance.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Env } from "../util/environment.ts";
import type { Context } from "./context.ts";

/** An agent's whole environment, less `ROUSE_TURN`. `rouse` is the path of our executable. */
export function agentEnvironment(
  agent: AgentRecord,
  from: { inherited: Env; envFile: Env; home: string; rouse: string },
): Env {
  const { env, unset_env, path, cwd } = agent.definition!;
  const given = Object.fromEntries(
    Object.entries({ ...from.envFile, ...env }).filter(([name]) => !isReserved(name)),
  );
  const inherited = Object.entries(from.inherited).filter(([name]) => !unset_env.includes(name));
  return {
    ...Object.fromEntries(inherited),
    ...given,
    ...(Object.keys(given).length > 0 && { [GIVEN]: Object.keys(given).join(",") }),
    ...(agent.continuation !== null && { ROUSE_CONTINUATION: agent.continuation }),
    PATH: [dirname(from.rouse), given.PATH ?? path].filter(Boolean).join(":"),
    PWD: cwd,
    ROUSE_AGENT: agent.address,
    ROUSE_HOME: from.home,
    AI_AGENT: "rouse",
  };
}

/** The environment of a detached owner, for the agents that this command wakes. */
export function ownerEnvironment(waker: Context): Env {
  return {
    ...inheritable(waker.env),
    ROUSE_HOME: waker.home(),
    ROUSE_AGENT: waker.caller.address,
    ROUSE_DETACHED: "1",
  };
}
