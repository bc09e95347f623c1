// What a command declares. Its flags, help, schemas and library function all derive from this.
import * as z from "zod/mini";
import { COMMON } from "../../schemas/fields.ts";
import type { ItemName, ItemTypes } from "../../schemas/items.ts";
import type { Output } from "../../schemas/output.ts";
import type { Context } from "../delivery/context.ts";

/** The fields of a request. Each is a flag, with `-` for `_`, unless it is an argument. */
export type Fields = Record<string, z.ZodMiniType>;

/** A validated request with these fields. */
export type Parsed<F extends Fields> = z.output<z.ZodMiniObject<F, z.core.$strict>>;

/** A command. */
export interface Command<F extends Fields = Fields, Name extends ItemName = ItemName> {
  /** One sentence. */
  summary: string;
  /** What `--help` says besides. */
  details?: string;
  /** A whole command line. */
  example: string;
  /** Its own fields, besides the common ones. */
  fields: F;
  /** The fields that are given by position. An array takes all that are left. */
  positional?: readonly string[];
  /** The field that takes what follows `--`. Without one, that is positional too. */
  rest?: string;
  /** Switches that stand for a part of a request. */
  shorthands?: Record<string, { description: string; sets: Record<string, unknown> }>;
  /** What it prints, besides error items. */
  items: readonly Name[];
  /** Does the work. What it throws is the fatal error item. */
  run(request: Parsed<F>, context: Context): AsyncIterable<Output<ItemTypes[Name | "ErrorItem"]>>;
}

/** Declares a command, with its types inferred. */
export function command<F extends Fields, const Name extends ItemName = never>(
  declaration: Command<F, Name>,
): Command<F, Name> {
  return declaration;
}

/** The schema of a command's whole request. */
export function requestSchema(path: string, { fields }: Command): z.ZodMiniObject {
  return z.strictObject({ path_type: z.literal(path), ...fields, ...COMMON });
}
