import type { RunnerName } from "../../schemas/definition.ts";
import type { Runner } from "./runner.ts";

/** Each runner's code loads only when an agent of its kind needs it. */
const RUNNERS: Record<RunnerName, () => Promise<{ runner: Runner }>> = {
  command: () => import("./command.ts"),
  claude: () => import("./claude.ts"),
  codex: () => import("./codex.ts"),
  gemini: () => import("./gemini.ts"),
  opencode: () => import("./opencode.ts"),
  copilot: () => import("./copilot.ts"),
  acp: () => import("./acp.ts"),
  tmux: () => import("./tmux.ts"),
};

/** Loads a runner. */
export async function loadRunner(name: RunnerName): Promise<Runner> {
  return (await RUNNERS[name]()).runner;
}
