import type * as z from "zod/mini";
import { didYouMean } from "./nearest.ts";

/**
 * The value as the schema reads it, or a sentence on what is wrong with it. `name` says how to refer
 * to a field. The sentences are our own, since zod's would cost start-up time on every run.
 */
export function validate<T extends z.ZodMiniObject>(
  schema: T,
  value: unknown,
  name: (field: string) => string = (field) => `"${field}"`,
): { data: z.output<T> } | { problem: string } {
  const { data, error } = schema.safeParse(value);
  if (!error) return { data };
  const issue = error.issues.find(({ code }) => code === "unrecognized_keys") ?? error.issues[0]!;
  const [field, ...deeper] = issue.path.map(String);
  const subject = field === undefined ? "It" : [name(field), ...deeper].join(".");
  if (issue.code === "unrecognized_keys") {
    const key = issue.keys[0]!;
    const hint = field === undefined ? didYouMean(key, Object.keys(schema.shape)) : "";
    return { problem: `${subject} has the unknown key ${JSON.stringify(key)}.${hint}` };
  }
  if (field !== undefined && (value as Record<string, unknown>)[field] === undefined) {
    return { problem: `${subject} is missing.` };
  }
  if (issue.message.startsWith("must")) return { problem: `${subject} ${issue.message}.` };
  const expected = issue.code === "invalid_value"
    ? `one of ${issue.values.map(String).join(", ")}`
    : issue.code === "invalid_type"
    ? `of type ${issue.expected}`
    : "as the request schema says";
  return { problem: `${subject} must be ${expected}.` };
}
