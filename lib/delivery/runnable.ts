import { causeOf, RouseError } from "../../schemas/error.ts";
import { isDirectory, isExecutable } from "../process/programs.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Env } from "../process/environment.ts";

/** The variables of the agent's env file as it is now. */
export async function envFileOf({ definition }: AgentRecord): Promise<Env> {
  if (!definition?.env_file) return {};
  return await (await import("./env_file.ts")).readEnvFile(definition.env_file);
}

/** Whether an error comes from a lack of descriptors, memory, processes or space, which passes. */
export function isShortage(error: unknown): boolean {
  return /too many open files|allocate memory|temporarily unavailable|no space left|quota/i
    .test(causeOf(error));
}

/** Why no turn of this agent could start on this host, or null if one could. */
export async function obstacleOf(agent: AgentRecord): Promise<RouseError | null> {
  const { cwd, program } = agent.definition!;
  const obstacle = (code: string, what: string, option: string): RouseError =>
    new RouseError(
      code,
      `Cannot run ${agent.address}: ${what} Its mail is kept. Restore that, or change it with ` +
        `"rouse update ${agent.address} ${option}".`,
      { agent: agent.address },
    );
  if (!isDirectory(cwd)) {
    return obstacle("missing_directory", `its directory ${cwd} is gone.`, "--cwd DIR");
  }
  if (!isExecutable(program)) {
    const what = `its program ${program} is gone or not executable.`;
    return obstacle("missing_program", what, "--program PATH");
  }
  try {
    await envFileOf(agent);
    return null;
  } catch (error) {
    return isShortage(error) ? null : obstacle("bad_env_file", causeOf(error), "--env-file PATH");
  }
}
