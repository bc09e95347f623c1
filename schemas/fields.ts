// The fields that requests are made of. A field's title names its value in `--help`.
import * as z from "zod/mini";
import { DURATION } from "./duration.ts";

/** A field that must be given. */
export function required<T extends z.ZodMiniType>(
  schema: T,
  title: string,
  description: string,
): T {
  z.globalRegistry.add(schema, { title, description });
  return schema;
}

/** A field that may be null or absent. */
export function option<T extends z.ZodMiniType>(
  schema: T,
  title: string,
  description: string,
): z.ZodMiniOptional<z.ZodMiniNullable<T>> {
  return required(z.nullish(schema), title, description);
}

/** A switch. */
export function flag(description: string): z.ZodMiniOptional<z.ZodMiniNullable<z.ZodMiniBoolean>> {
  return option(z.boolean(), "", description);
}

/** Text that can be an argument, a path or a variable: not empty, and without NUL. */
export function word(): z.ZodMiniString {
  // deno-lint-ignore no-control-regex
  return z.string().check(z.regex(/^[^\u0000]+$/, "must not be empty or hold a NUL"));
}

/** A short name of the sender's own choosing. */
export function token(): z.ZodMiniString {
  return z.string().check(z.regex(/^[\s\S]{1,256}$/, "must have 1 to 256 characters"));
}

/** A duration as text, or a number of seconds. */
export function duration(): z.ZodMiniType<string | number, string | number> {
  const must = "must be a duration such as 500ms, 30s, 5m, 2h or 7d";
  return z.union(
    [z.string().check(z.regex(DURATION, must)), z.number().check(z.gte(0, must))],
    must,
  );
}

/** A whole number from 1. */
export function positive(): z.ZodMiniType<number, number> {
  const must = "must be a whole number from 1";
  return z.int(must).check(z.gte(1, must));
}

/** What every request has, besides `path_type`. */
export const COMMON = {
  jq: option(z.string(), "FILTER", "Run this jq filter on each item."),
  as: option(z.string(), "ADDRESS", "Act as this address."),
  timeout: option(duration(), "DURATION", "Give up waiting after this long, with exit status 124."),
};
