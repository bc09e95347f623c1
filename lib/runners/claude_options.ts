import { join } from "@std/path";
import type { Permissions } from "../../schemas/definition.ts";
import { writeAtomically } from "../util/files.ts";
import { COMMITTING, hookGroup, mayCommit } from "../vendors/mcp_server.ts";
import type { RunnerContext } from "./runner.ts";

const EDIT_TOOLS = "Edit,Write,NotebookEdit";
// These ask nobody in any mode. One moves the agent to another checkout, and the others change
// prompts that the person's own session in that directory would run.
const UNASKED_TOOLS = "EnterWorktree,CronCreate,CronDelete";

function permissionOptions(permissions: Permissions): string[] {
  // Denied by name too, or a rule in the user's settings would allow them.
  if (permissions === "read-only") {
    return ["--permission-mode=dontAsk", `--disallowedTools=${EDIT_TOOLS},${UNASKED_TOOLS}`];
  }
  if (permissions === "edit") {
    return ["--permission-mode=acceptEdits", `--disallowedTools=${UNASKED_TOOLS}`];
  }
  if (Deno.uid() !== 0) return ["--permission-mode=bypassPermissions"];
  // Claude Code refuses that mode to root, but takes a list of tools.
  const tools = `Bash,Read,${EDIT_TOOLS},WebFetch,WebSearch`;
  return ["--permission-mode=acceptEdits", `--allowedTools=${tools}`];
}

/** The MCP server, and the hook that hands over mail between tool calls. */
function teamOptions({ definition, directory, rouse }: RunnerContext, args: string[]): string[] {
  // As a plugin the hook adds to the user's. A second `--settings` would replace the first.
  const plugin = join(directory, "mail");
  const hooks = { PostToolBatch: [hookGroup([rouse, "hook", "claude"])] };
  writeAtomically(join(plugin, ".claude-plugin", "plugin.json"), '{"name":"rouse-mail"}');
  writeAtomically(join(plugin, "hooks", "hooks.json"), JSON.stringify({ hooks }));
  const mcpServers = { rouse: { command: rouse, args, alwaysLoad: true } };
  const git = mayCommit(definition) ? COMMITTING.map((it) => `Bash(${it}:*)`) : [];
  return [
    `--plugin-dir=${plugin}`,
    `--mcp-config=${JSON.stringify({ mcpServers })}`,
    `--allowedTools=${["mcp__rouse", ...git].join(",")}`,
  ];
}

/**
 * What every start of Claude Code needs, headless or not, since a resume keeps none of it. Each
 * option has the `=` form, as several would otherwise swallow the words that follow.
 */
export function claudeOptions(context: RunnerContext, serverArgs = ["mcp"]): string[] {
  const { model, permissions, args } = context.definition;
  return [
    ...(model ? [`--model=${model}`] : []),
    ...permissionOptions(permissions),
    ...teamOptions(context, serverArgs),
    ...args,
  ];
}
