// Requests as zod schemas. Loaded only for a request that does not plainly fit, or to print one.
import * as z from "zod/mini";
import { type Fields, object } from "./fields.ts";
import { didYouMean } from "../lib/util/nearest.ts";

// Named one by one, so that a bundle can leave out the rest of zod.
const ZOD = {
  ...{ array: z.array, boolean: z.boolean, enum: z.enum, int: z.int, literal: z.literal },
  ...{ nullish: z.nullish, number: z.number, strictObject: z.strictObject, string: z.string },
  ...{ union: z.union, gte: z.gte, minLength: z.minLength, regex: z.regex },
  globalRegistry: z.globalRegistry,
};

/** The part of zod that fields are built with. */
export type Zod = typeof ZOD;

/** The schema of an object with these fields and no others. */
export function schemaOf(fields: Fields): z.ZodMiniType {
  return object(fields).schema(ZOD);
}

/** A sentence on what is wrong with the value. `name` says how to refer to a field. */
export function problemWith(
  fields: Fields,
  value: unknown,
  name: (field: string) => string = (field) => `"${field}"`,
): string {
  const issues = schemaOf(fields).safeParse(value).error!.issues;
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]!;
  const [field, ...deeper] = issue.path.map(String);
  const subject = field === undefined ? "It" : [name(field), ...deeper].join(".");
  if (issue.code === "unrecognized_keys") {
    const key = issue.keys[0]!;
    const hint = field === undefined ? didYouMean(key, Object.keys(fields)) : "";
    return `${subject} has the unknown key ${JSON.stringify(key)}.${hint}`;
  }
  if (field !== undefined && (value as Record<string, unknown>)[field] === undefined) {
    return `${subject} is missing.`;
  }
  if (issue.message.startsWith("must")) return `${subject} ${issue.message}.`;
  const expected = issue.code === "invalid_value"
    ? `one of ${issue.values.map(String).join(", ")}`
    : issue.code === "invalid_type"
    ? `of type ${issue.expected}`
    : "as the request schema says";
  return `${subject} must be ${expected}.`;
}
