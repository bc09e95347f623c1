import type { Permissions } from "../../schemas/definition.ts";
import type { Seat } from "./runner.ts";

const EDIT_TOOLS = "Edit,Write,NotebookEdit";

function permissionOptions(permissions: Permissions): string[] {
  // Denied by name too, or a rule in the user's settings would allow them.
  if (permissions === "read-only") {
    return ["--permission-mode=dontAsk", `--disallowedTools=${EDIT_TOOLS}`];
  }
  if (permissions === "edit") return ["--permission-mode=acceptEdits"];
  if (Deno.uid() !== 0) return ["--permission-mode=bypassPermissions"];
  // Claude Code refuses that mode to root, but takes a list of tools.
  const tools = `Bash,Read,${EDIT_TOOLS},WebFetch,WebSearch`;
  return ["--permission-mode=acceptEdits", `--allowedTools=${tools}`];
}

/**
 * What every start of Claude Code needs, headless or not, since a resume keeps none of it. Each
 * option has the `=` form, as several would otherwise swallow the words that follow.
 */
export function claudeOptions({ definition }: Pick<Seat, "definition">): string[] {
  const { model, permissions, args } = definition;
  return [...(model ? [`--model=${model}`] : []), ...permissionOptions(permissions), ...args];
}
