import { type Api, type Part, textOf } from "./api.ts";
import { openai } from "./openai.ts";

interface Body {
  model: string;
  tools?: { function?: { name: string }; custom?: { name: string } }[];
  messages: { role: Part["role"] | "developer"; content: unknown }[];
}

/** The Chat Completions API, as OpenCode and Copilot CLI use it. */
export const chat: Api<Body> = {
  name: "chat",
  path: /\/v1\/chat\/completions$/,
  read: (body) => ({
    model: body.model,
    tools: (body.tools ?? []).map((tool) => ({
      name: (tool.function ?? tool.custom)!.name,
    })),
    parts: body.messages.map(({ role, content }) => ({
      role: role === "developer" ? "system" : role,
      text: textOf(content),
    })),
  }),
  shell: (command) => ({
    tool: { name: "bash" },
    input: { command, description: "Run it" },
  }),
  answer(output, charge, id, model) {
    const [delta, finish_reason] = "text" in output
      ? [{ content: output.text }, output.refused ? "content_filter" : "stop"]
      : [{
        tool_calls: [{
          index: 0,
          id: `call_${id}`,
          type: "function",
          function: {
            name: output.tool.name,
            arguments: JSON.stringify(output.input),
          },
        }],
      }, "tool_calls"];
    const usage = {
      prompt_tokens: charge.input,
      prompt_tokens_details: { cached_tokens: charge.cached },
      completion_tokens: charge.output,
      total_tokens: charge.input + charge.output,
    };
    const chunk = { id, object: "chat.completion.chunk", created: 0, model };
    return [
      {
        ...chunk,
        choices: [{ index: 0, delta: { role: "assistant", ...delta } }],
      },
      { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }], usage },
    ];
  },
  error: openai.error,
};
