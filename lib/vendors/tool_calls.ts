// The tool calls in each vendor's events, in one form. An event is known by its shape, since one
// log may hold the turns of several runners.

/** One call of a tool. */
export interface ToolCall {
  /** `shell` for a command, `server/tool` over MCP, and else the vendor's own name. */
  tool: string;
  /** The command, the path, or whatever else says most about the call. */
  subject: string;
  /** Absent until it has ended. `done` is no claim about a command's status: not all report it. */
  end?: "done" | "failed" | "refused";
  /** Why it failed. */
  detail?: string;
}

/** What an event tells of a call, or of trouble that the CLI had. */
export type News = ({ id: string } & Partial<ToolCall>) | { warning: string };

/** Begins what a model is told of a call that waits for a person's approval. */
export const NOT_RUN = "This call has not run.";

type Json = Record<string, unknown>;

const object = (value: unknown): Json => Object(value);
const list = (value: unknown): Json[] => Array.isArray(value) ? value.map(object) : [];
const text = (value: unknown): string => typeof value === "string" ? value : "";
const lastLine = (value: unknown): string => text(value).trimEnd().split("\n").at(-1)!;

/** The text in a string, or in content blocks. */
function contentOf(content: unknown): string {
  return text(content) ||
    list(content).map((block) => text(block.text ?? object(block.content).text)).join("\n");
}

const TELLING = [
  "command",
  "file_path",
  "filePath",
  "pattern",
  "path",
  "url",
  "query",
  "description",
];

function callOf(name: unknown, input: unknown): Pick<ToolCall, "tool" | "subject"> {
  const tool = text(name).replace(/^(Bash|run_shell_command)$/, "shell")
    .replace(/^mcp(__?)(.+?)\1/, "$2/");
  const fields = object(input);
  const telling = !tool.includes("/") && TELLING.map((key) => text(fields[key])).find(Boolean);
  const all = Object.entries(fields).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return { tool, subject: telling || all.join(" ") };
}

function ofClaude(event: Json): News[] {
  if (event.subtype === "permission_denied") {
    return [{ id: text(event.tool_use_id), end: "refused" }];
  }
  if (event.subtype === "api_retry") return [{ warning: `Retrying after ${text(event.error)}.` }];
  return list(object(event.message).content).flatMap((block): News | [] => {
    if (block.type === "tool_use") {
      return { id: text(block.id), ...callOf(block.name, block.input) };
    }
    if (block.type !== "tool_result") return [];
    const id = text(block.tool_use_id);
    if (!block.is_error) return { id, end: "done" };
    const output = contentOf(block.content).replace(/<\/?tool_use_error>/g, "");
    if (output.startsWith(NOT_RUN)) return { id, end: "refused" };
    const [, status, rest] = /^Exit code (\d+)(.*)/s.exec(output) ?? [];
    return { id, end: "failed", detail: status ? exited(status, rest) : lastLine(output) };
  });
}

function exited(status: unknown, output: unknown): string {
  return [`exit ${status}`, lastLine(output)].filter(Boolean).join(": ");
}

/** Codex reports the shell that it put around a command. */
function withoutShell(command: string): string {
  const [, word] = /^\S*sh -l?c (.*)$/s.exec(command) ?? [];
  const part = /'([^']*)'|"((?:[^"\\]|\\.)*)"/gs;
  return word?.replace(
    part,
    (_, single, double) => single ?? double.replace(/\\(["\\$`])/g, "$1"),
  ) ??
    command;
}

const CODEX_CALLS: Record<string, (item: Json) => Pick<ToolCall, "tool" | "subject">> = {
  command_execution: (item) => ({ tool: "shell", subject: withoutShell(text(item.command)) }),
  mcp_tool_call: (item) =>
    callOf(`${text(item.server).replace(/^mcp__/, "")}/${item.tool}`, item.arguments),
  collab_tool_call: (item) => ({ tool: text(item.tool), subject: text(item.prompt) }),
  web_search: (item) => ({ tool: "web_search", subject: text(item.query) }),
  file_change: (item) => ({
    tool: "apply_patch",
    subject: list(item.changes).map(({ path }) => path).join(" "),
  }),
};

function ofCodex(event: Json): News[] {
  const item = object(event.item);
  if (item.type === "error") return [{ warning: text(item.message) }];
  if (!Object.hasOwn(CODEX_CALLS, text(item.type))) return [];
  const call = { id: text(item.id), ...CODEX_CALLS[text(item.type)]!(item) };
  if (event.type !== "item.completed") return [call];
  if (item.status === "declined") return [{ ...call, end: "refused" }];
  if (item.status !== "failed") return [{ ...call, end: "done" }];
  const detail = item.exit_code
    ? exited(item.exit_code, item.aggregated_output)
    : lastLine(object(item.error).message ?? contentOf(object(item.result).content));
  return [{ ...call, end: "failed", detail }];
}

function ofGemini(event: Json): News[] {
  const id = text(event.tool_id);
  if (event.type === "error") return [{ warning: text(event.message) }];
  if (event.type === "tool_use") return [{ id, ...callOf(event.tool_name, event.parameters) }];
  if (event.type !== "tool_result") return [];
  if (event.status === "success") return [{ id, end: "done" }];
  const { type, message } = object(event.error);
  if (/not_registered|policy_violation/.test(text(type))) return [{ id, end: "refused" }];
  return [{ id, end: "failed", detail: lastLine(message) }];
}

/** The protocol has no status for a refusal, so these are the agents' words for one. */
const ACP_REFUSAL =
  /cancell?ed by the user|user (rejected|refused)|permission (to use|was) .*denied/i;

/** How agents name the call of a tool over MCP. */
const ACP_MCP_TITLES = [
  /^(?<tool>\S+) \((?<server>\S+) MCP Server\)$/,
  /^(?<server>rouse)[_-](?<tool>\w+)$/,
];

function ofAcp(event: Json): News[] {
  const { update, toolCall } = object(event.params);
  const { toolCallId, kind, title, rawInput, rawOutput, status, content } = object(
    update ?? toolCall,
  );
  if (toolCallId === undefined) return [];
  const { tool, server } = ACP_MCP_TITLES.map((it) => it.exec(text(title))).find(Boolean)?.groups ??
    {};
  const name = tool ? `${server}/${tool}` : kind === "execute" ? "shell" : text(kind) || "tool";
  const { subject } = callOf(name, rawInput);
  // A later message about a call need hold only what changed.
  const call = {
    id: text(toolCallId),
    ...(kind !== undefined && title !== undefined &&
      { tool: name, subject: tool ? "" : text(title) }),
    ...(subject && { subject }),
  };
  // OpenCode and Copilot CLI call a command completed whatever its status, and give that here.
  const { metadata, contents, message } = object(rawOutput);
  const [shell = object(metadata)] = list(contents);
  const code = shell.exit ?? shell.exitCode;
  if (code) {
    return [{ ...call, end: "failed", detail: exited(code, shell.output ?? shell.outputPreview) }];
  }
  if (status === "completed") return [{ ...call, end: "done" }];
  if (status !== "failed") return [call];
  const output = contentOf(content) || text(message);
  return [
    ACP_REFUSAL.test(output)
      ? { ...call, end: "refused" }
      : { ...call, end: "failed", detail: lastLine(output) },
  ];
}

/** What an event says of tool calls. Null if it is no vendor's, but a program's own. */
export function newsOf(event: Json): News[] | null {
  const type = text(event.type);
  if (event.jsonrpc) return ofAcp(event);
  if (event.session_id && event.uuid) return ofClaude(event);
  if (/^(thread|turn|item)\./.test(type)) return ofCodex(event);
  const isGemini = /^(init|message|tool_use|tool_result|error|result)$/.test(type) &&
    event.timestamp;
  return isGemini ? ofGemini(event) : null;
}
