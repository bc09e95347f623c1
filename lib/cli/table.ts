import { COMMANDS } from "../commands/table.ts";
import type { Table } from "../requests/command.ts";
import type { CompletionsCommand } from "./completions.ts";

/** Every command by its path. */
export const TABLE = {
  ...COMMANDS,
  "top": () => import("../top/command.ts"),
  "mcp": () => import("../mcp/command.ts"),
  "completions": async (): Promise<{ default: CompletionsCommand }> => ({
    default: (await import("./completions.ts")).completionsOf(TABLE as Table),
  }),
};
