import type { RunnerName } from "../../schemas/definition.ts";

const CLAUDE = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
const CODEX = ["CODEX_API_KEY", "OPENAI_API_KEY"];
const GEMINI = ["GEMINI_API_KEY", "GOOGLE_API_KEY"];
const OWN: Partial<Record<RunnerName, string[]>> = {
  claude: CLAUDE,
  tmux: CLAUDE,
  codex: CODEX,
  gemini: GEMINI,
  command: [],
};

/** The variables that may log a runner's model in. An ACP agent may use any vendor's. */
export function loginVariables(runner: RunnerName): string[] {
  return OWN[runner] ?? [...CLAUDE, ...CODEX, ...GEMINI];
}
