import { type Api, type Part, textOf } from "./api.ts";

interface Body {
  systemInstruction?: { parts: unknown };
  tools?: { functionDeclarations?: { name: string }[] }[];
  contents: {
    role: string;
    parts: { text?: string; functionResponse?: { response: object } }[];
  }[];
}

const STATUS_NAMES: Record<number, string> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
};

/** The Gemini API, as Gemini CLI uses it. */
export const google: Api<Body> = {
  name: "gemini",
  path: /:streamGenerateContent$/,
  read: (body, path) => ({
    model: path.match(/models\/(.*):/)?.[1] ?? "",
    tools: (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? [])
      .map(({ name }) => ({ name })),
    parts: [
      { role: "system", text: textOf(body.systemInstruction?.parts) },
      ...body.contents.flatMap(({ role, parts }) =>
        parts.map(({ text = "", functionResponse }): Part =>
          functionResponse
            ? {
              role: "tool",
              text: Object.values(functionResponse.response).join("\n"),
            }
            : { role: role === "model" ? "assistant" : "user", text }
        )
      ),
    ],
  }),
  shell: (command) => ({
    tool: { name: "run_shell_command" },
    input: { command },
  }),
  answer(output, charge) {
    const part = "text" in output
      ? { text: output.text }
      : { functionCall: { name: output.tool.name, args: output.input } };
    const finishReason = "refused" in output && output.refused ? "SAFETY" : "STOP";
    return [{
      candidates: [{
        content: { role: "model", parts: [part] },
        finishReason,
        index: 0,
      }],
      usageMetadata: {
        promptTokenCount: charge.input,
        cachedContentTokenCount: charge.cached,
        candidatesTokenCount: charge.output,
        totalTokenCount: charge.input + charge.output,
      },
    }];
  },
  error: (code, message) => ({
    error: { code, message, status: STATUS_NAMES[code] ?? "INTERNAL" },
  }),
};
