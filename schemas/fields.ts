// The fields that requests are made of. Loading zod and building a schema take a third of a command's
// start-up, so a field says both how to build its schema and how to see that a value plainly fits.
import type * as z from "zod/mini";
import { DURATION } from "./duration.ts";
import type { Zod } from "./requests.ts";

/** The values that a field takes. */
export interface Rule<T = unknown> {
  kind: "switch" | "text" | "number" | "json";
  repeats?: true;
  choices?: readonly string[];
  /** Whether the schema accepts it. A property test keeps the two in step. */
  fits(value: unknown): value is T;
  schema(zod: Zod): z.ZodMiniType;
}

/** A field of a request. */
export interface Field<T = unknown, Required extends boolean = boolean> {
  rule: Rule<T>;
  /** If false, it may be null or absent. */
  required: Required;
  /** Names its value in `--help`. */
  title: string;
  description: string;
}

/** Fields by their keys. */
export type Fields = Record<string, Field>;

type ValueOf<F> = F extends Field<infer T> ? T : never;
type RequiredKeys<F> = { [K in keyof F]: F[K] extends { required: true } ? K : never }[keyof F];

/** An object with these fields. */
export type Parsed<F> =
  & { [K in RequiredKeys<F>]: ValueOf<F[K]> }
  & { [K in Exclude<keyof F, RequiredKeys<F>>]?: ValueOf<F[K]> | null };

/** A field that must be given. */
export function required<T>(rule: Rule<T>, title = "", description = ""): Field<T, true> {
  return { rule, required: true, title, description };
}

/** A field that may be null or absent. */
export function option<T>(rule: Rule<T>, title = "", description = ""): Field<T, false> {
  return { rule, required: false, title, description };
}

/** A switch. */
export function flag(description = ""): Field<boolean, false> {
  const fits = (value: unknown): value is boolean => typeof value === "boolean";
  return option({ kind: "switch", fits, schema: (z) => z.boolean() }, "", description);
}

/** Any text; or text that matches, with what it `must` do otherwise. */
export function text(pattern?: RegExp, must?: string): Rule<string> {
  return {
    kind: "text",
    fits: (value): value is string => typeof value === "string" && (pattern?.test(value) ?? true),
    schema: (z) => pattern ? z.string().check(z.regex(pattern, must)) : z.string(),
  };
}

/** Text that can be an argument, a path or a variable. */
export function word(): Rule<string> {
  // deno-lint-ignore no-control-regex
  return text(/^[^\u0000]+$/, "must not be empty or hold a NUL");
}

/** A short name of the sender's own choosing. */
export function token(): Rule<string> {
  return text(/^[\s\S]{1,256}$/, "must have 1 to 256 characters");
}

/** One of these words. */
export function oneOf<const T extends string>(choices: readonly T[]): Rule<T> {
  const fits = (value: unknown): value is T => choices.includes(value as T);
  return { kind: "text", choices, fits, schema: (z) => z.enum(choices) };
}

/** A duration as text, or a number of seconds. */
export function duration(): Rule<string | number> {
  const must = "must be a duration such as 500ms, 30s, 5m, 2h or 7d";
  const written = text(DURATION, must);
  return {
    kind: "text",
    fits: (value): value is string | number =>
      written.fits(value) || (Number.isFinite(value) && value as number >= 0),
    schema: (z) => z.union([written.schema(z), z.number().check(z.gte(0, must))], must),
  };
}

/** A whole number from 1. */
export function positive(): Rule<number> {
  const must = "must be a whole number from 1";
  return {
    kind: "number",
    fits: (value): value is number => Number.isSafeInteger(value) && value as number >= 1,
    schema: (z) => z.int(must).check(z.gte(1, must)),
  };
}

/** Any number of texts; or at least one, with what it `must` do otherwise. */
export function list(each: Rule<string>, must?: string): Rule<string[]> {
  return {
    kind: "text",
    repeats: true,
    fits: (value): value is string[] =>
      Array.isArray(value) && (!must || value.length > 0) && [...value].every(each.fits),
    schema(z): z.ZodMiniType {
      const array = z.array(each.schema(z));
      return must ? array.check(z.minLength(1, must)) : array;
    },
  };
}

/** An object with these fields and no others. */
export function object<F extends Fields>(fields: F): Rule<Parsed<F>> {
  const entries = Object.entries(fields);
  return {
    kind: "json",
    fits(value): value is Parsed<F> {
      if (typeof value !== "object" || value === null || Array.isArray(value)) return false;
      for (const key in value) if (!Object.hasOwn(fields, key)) return false;
      return entries.every(([key, { rule, required }]) => {
        const given = (value as Record<string, unknown>)[key];
        return given === undefined || given === null ? !required : rule.fits(given);
      });
    },
    schema: (z) =>
      z.strictObject(
        Object.fromEntries(entries.map(([key, { rule, required, title, description }]) => {
          const schema = required ? rule.schema(z) : z.nullish(rule.schema(z));
          z.globalRegistry.add(schema, {
            ...(title && { title }),
            ...(description && { description }),
          });
          return [key, schema];
        })),
      ),
  };
}

/** Exactly this text. */
export function literal(text: string): Rule<string> {
  return {
    kind: "text",
    fits: (value): value is string => value === text,
    schema: (z) => z.literal(text),
  };
}

/** What every request has, besides `path_type`. */
export const COMMON = {
  jq: option(text(), "FILTER", "Run this jq filter on each item."),
  as: option(text(), "ADDRESS", "Act as this address."),
  timeout: option(duration(), "DURATION", "Give up waiting after this long, with exit status 124."),
};
