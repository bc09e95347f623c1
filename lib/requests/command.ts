// What a command declares. Its flags, help, schemas and library function all derive from this.
import { COMMON, type Fields, literal, type Parsed, required } from "../../schemas/fields.ts";
import type { ItemName, ItemTypes } from "../../schemas/items.ts";
import type { Output } from "../util/output.ts";
import type { Context } from "../delivery/context.ts";

/** A command. */
export interface Command<F extends Fields = Fields, Name extends ItemName = ItemName> {
  /** One sentence. */
  summary: string;
  /** What `--help` says besides. */
  details?: string;
  /** A whole command line. */
  example: string;
  /** Its own fields. Each is a flag, with `-` for `_`, unless it is an argument. */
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

/** The fields of a command's whole request. */
export function requestFields(path: string, { fields }: Command): Fields {
  return { path_type: required(literal(path)), ...fields, ...COMMON };
}
