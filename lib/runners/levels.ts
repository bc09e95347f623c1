import type { Permissions, RunnerName } from "../../schemas/definition.ts";

const ASKED = {
  "read-only": "Reading. It has to ask for more, and is refused.",
  edit: "Also edits in its directory. It has to ask for a command, and is refused.",
};

const LEVELS: Partial<Record<RunnerName, Record<Exclude<Permissions, "full">, string>>> = {
  claude: {
    "read-only": "Reading, and the commands that Claude Code knows to be read-only.",
    edit: "Edits and simple file commands in its directory. No other command.",
  },
  codex: {
    "read-only": "Any command, in a sandbox with no writing and no network.",
    edit: "Any command, in a sandbox that can write in its directory and in temporary ones.",
  },
  gemini: {
    "read-only": "Reading and searching files, and web search.",
    edit: "Edits in its directory, and fetching pages. No command.",
  },
};

/** What a level of permissions lets a runner's model do. The same level is not the same everywhere. */
export function whatLevelAllows(runner: RunnerName, level: Permissions): string {
  return level === "full" ? "Everything, with no sandbox." : (LEVELS[runner] ?? ASKED)[level];
}
