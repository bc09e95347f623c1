// `--allow` and `--ask` for an ACP agent, which tells of a call as much as it likes.
import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { type Call, withoutDescription } from "./permit.ts";

/** Further arguments that no shell takes for more than words. Errors may join the output. */
const ARGUMENTS = /^( +([\p{L}\p{N}_@%+=:,./-]|'[^']*'|"[^"$`\\!]*")+)*( +2>&1)? *$/u;

/** Gemini CLI puts the model's words about a command after its directory. */
const GEMINIS_DESCRIPTION = /^(\[current working directory [^\]]*\]) \(.*\)/s;

/** The exact call, as far as the agent tells it. */
export function callOf(call: ToolCallUpdate, isGemini: boolean): Call {
  const { name, kind, title, rawInput, content, locations, _meta } = call;
  const isShell = kind === "execute";
  if (Object.keys(Object(rawInput)).length > 0) {
    // A command's title is often the model's own words. Any other may be all that names the tool.
    const isCommand = isShell && "command" in Object(rawInput);
    const tool = name ?? (isCommand ? kind : title ?? kind ?? "tool");
    return { tool, input: isCommand ? withoutDescription(rawInput) : rawInput };
  }
  const details = content?.map((part) =>
    part.type === "content" && part.content.type === "text" ? part.content.text : part
  );
  if (isShell && isGemini) {
    const where = details?.join(" ").replace(GEMINIS_DESCRIPTION, "$1");
    return { tool: "run_shell_command", input: { command: title, where } };
  }
  const paths = locations?.length ? locations.map(({ path }) => path) : undefined;
  const { mcp } = Object(_meta?.["gemini-cli"]);
  return { tool: name ?? kind ?? "tool", input: { title, details, paths, mcp } };
}

/** Whether the call is one of these commands, with nothing but arguments after it. */
export function isAllowed(allow: string[], kind: ToolCallUpdate["kind"], { input }: Call): boolean {
  const { command, env } = Object(input);
  if (kind !== "execute" || typeof command !== "string" || env) return false;
  return allow.some((it) => command.startsWith(it) && ARGUMENTS.test(command.slice(it.length)));
}
