// What the mock server needs to know about one vendor's API.

/** A tool that the CLI offered to the model. Codex groups an MCP server's tools in a namespace. */
export interface Tool {
  name: string;
  namespace?: string;
}

/** One piece of the conversation that a request carries. */
export interface Part {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
}

/** What the model answers: words, or one tool call. */
export type Output = { text: string; refused?: boolean } | {
  tool: Tool;
  input: object;
};

/** Tokens charged for one answer. `input` includes `cached`. */
export interface Charge {
  input: number;
  cached: number;
  output: number;
}

/** One vendor's wire format. `Body` is the part of its request that the mock reads. */
export interface Api<Body> {
  name: "claude" | "codex" | "gemini" | "chat";
  path: RegExp;
  read(
    body: Body,
    path: string,
  ): { model: string; parts: Part[]; tools: Tool[] };
  shell(command: string): Output;
  /** The server-sent events of one answer. `id` is unique to the request. */
  answer(output: Output, charge: Charge, id: string, model: string): object[];
  error(status: number, message: string): object;
}

/** The text in a string, or in a list of content blocks. */
export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return "";
  return content.map((block) => block.text ?? textOf(block.content)).join("\n");
}
