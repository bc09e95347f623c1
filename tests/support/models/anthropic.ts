import { type Api, type Part, textOf } from "./api.ts";

interface Body {
  model: string;
  system?: unknown;
  tools?: { name: string }[];
  messages: { role: Part["role"]; content: string | { type: string }[] }[];
}

const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

/** The Messages API, as Claude Code uses it. */
export const anthropic: Api<Body> = {
  name: "claude",
  path: /\/v1\/messages$/,
  read: (body) => ({
    model: body.model,
    tools: (body.tools ?? []).map(({ name }) => ({ name })),
    parts: [
      { role: "system", text: textOf(body.system) },
      ...body.messages.flatMap(({ role, content }): Part[] =>
        typeof content === "string" ? [{ role, text: content }] : content.map((block) => ({
          role: block.type === "tool_result" ? "tool" : role,
          text: textOf([block]),
        }))
      ),
    ],
  }),
  shell: (command) => ({
    tool: { name: "Bash" },
    input: { command, description: "Run it" },
  }),
  answer(output, charge, id, model) {
    const [block, delta, stop_reason] = "text" in output
      ? [
        { type: "text", text: "" },
        { type: "text_delta", text: output.text },
        output.refused ? "refusal" : "end_turn",
      ]
      : [
        {
          type: "tool_use",
          id: `toolu_${id}`,
          name: output.tool.name,
          input: {},
        },
        {
          type: "input_json_delta",
          partial_json: JSON.stringify(output.input),
        },
        "tool_use",
      ];
    const usage = {
      input_tokens: charge.input - charge.cached,
      cache_read_input_tokens: charge.cached,
      cache_creation_input_tokens: 0,
      output_tokens: 0,
    };
    const message = {
      id: `msg_${id}`,
      type: "message",
      role: "assistant",
      model,
      content: [],
    };
    return [
      { type: "message_start", message: { ...message, usage } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason },
        usage: { output_tokens: charge.output },
      },
      { type: "message_stop" },
    ];
  },
  error: (status, message) => ({
    type: "error",
    error: { type: ERROR_TYPES[status] ?? "api_error", message },
  }),
};
