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
  429: "RESOURCE_EXHAUSTED",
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
            ? { role: "tool", text: Object.values(functionResponse.response).join("\n") }
            : { role: role === "model" ? "assistant" : "user", text }
        )
      ),
    ],
  }),
  shell: (command) => ({ tool: { name: "run_shell_command" }, input: { command } }),
  answer(output, charge) {
    const part = "text" in output
      ? output
      : { functionCall: { name: output.tool.name, args: output.input } };
    return [{
      candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP", index: 0 }],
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
