/** One call of a tool, with all that decides what it does. */
export interface Call {
  /** The name of the tool, as the agent knows it. */
  tool: string;
  /** Its arguments. */
  input: unknown;
}

/** What became of a call that needs a person's word. `message` is for the model. */
export type Permit = { decision: "allowed" } | { decision: "asked" | "refused"; message: string };

/** A shell's input, less the model's words about it. They change nothing, and vary each time. */
export function withoutDescription(input: unknown): object {
  const { description: _, ...rest } = Object(input);
  return rest;
}
