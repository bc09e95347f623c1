import { type Api, type Part, textOf, type Tool } from "./api.ts";

interface Offered {
  type: string;
  name?: string;
  tools?: { name: string }[];
}

interface Body {
  model: string;
  instructions?: string;
  tools?: Offered[];
  input: {
    type?: string;
    role?: string;
    content?: unknown;
    output?: unknown;
    tools?: Offered[];
  }[];
}

function flatten({ type, name = type, tools }: Offered): Tool[] {
  return tools?.map((tool) => ({ name: tool.name, namespace: name })) ??
    [{ name }];
}

function roleOf({ role, output }: Body["input"][number]): Part["role"] {
  if (output !== undefined) return "tool";
  return role === "developer" ? "system" : role === "user" ? "user" : "assistant";
}

/** The Responses API, as Codex uses it. */
export const openai: Api<Body> = {
  name: "codex",
  path: /\/v1\/responses$/,
  read: (body) => ({
    model: body.model,
    tools: [body, ...body.input].flatMap(({ tools = [] }) => tools).flatMap(
      flatten,
    ),
    parts: [
      { role: "system", text: body.instructions ?? "" },
      ...body.input.map((item) => ({
        role: roleOf(item),
        text: textOf(item.content ?? item.output),
      })),
    ],
  }),
  // Without the long yield, Codex hands a slow command back to the model while it still runs.
  shell: (cmd) => ({
    tool: { name: "exec_command" },
    input: { cmd, login: false, yield_time_ms: 30_000 },
  }),
  answer(output, charge, id) {
    const item = "text" in output
      ? {
        type: "message",
        id: `msg_${id}`,
        role: "assistant",
        content: [{ type: "output_text", text: output.text }],
      }
      : "source" in output.input
      // The default models call tools from a script, which is the whole input of one tool.
      ? {
        type: "custom_tool_call",
        call_id: `call_${id}`,
        ...output.tool,
        input: output.input.source,
      }
      : {
        type: "function_call",
        call_id: `call_${id}`,
        ...output.tool,
        arguments: JSON.stringify(output.input),
      };
    const usage = {
      input_tokens: charge.input,
      input_tokens_details: { cached_tokens: charge.cached },
      output_tokens: charge.output,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: charge.input + charge.output,
    };
    if ("refused" in output && output.refused) {
      const response = {
        id: `resp_${id}`,
        incomplete_details: { reason: "content_filter" },
      };
      return [{ type: "response.incomplete", response }];
    }
    return [
      { type: "response.created", response: { id: `resp_${id}` } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: `resp_${id}`, usage } },
    ];
  },
  error: (status, message) => ({
    error: {
      type: status === 429 ? "rate_limit_exceeded" : "api_error",
      message,
    },
  }),
};
