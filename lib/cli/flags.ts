// A command's flags and arguments, as read off its fields.
import * as z from "zod/mini";
import { COMMON } from "../../schemas/fields.ts";
import type { Command, Fields } from "../commands/command.ts";

/** One way to give something on the command line. */
export interface Parameter {
  /** Its key in the request. */
  field: string;
  /** As a flag, without the dashes. */
  name: string;
  kind: "switch" | "text" | "number" | "json";
  repeats: boolean;
  required: boolean;
  /** The word for its value. */
  title: string;
  description: string;
  choices?: string[];
}

const KINDS: Record<string, Parameter["kind"]> = {
  boolean: "switch",
  number: "number",
  object: "json",
};

function parametersOf(fields: Fields): Parameter[] {
  return Object.entries(fields).map(([field, schema]) => {
    type Definition = { type: string; innerType?: z.ZodMiniType; entries?: object };
    let def = schema.def as Definition;
    const required = def.type !== "optional";
    while (def.innerType) def = def.innerType.def;
    const { title = "", description = "" } = z.globalRegistry.get(schema) ?? {};
    const kind = KINDS[def.type] ?? "text";
    const choices = def.entries && Object.keys(def.entries);
    const name = field.replaceAll("_", "-");
    return {
      field,
      name,
      kind,
      repeats: def.type === "array",
      required,
      title,
      description,
      choices,
    };
  });
}

function ownFlag(name: string, description: string, title = ""): Parameter {
  const kind = title ? "json" : "switch";
  return { field: name, name, kind, repeats: false, required: false, title, description };
}

/** The flags that every command takes. */
export function commonFlags(): Parameter[] {
  return [
    ...parametersOf(COMMON),
    ownFlag("raw", "Print strings without quotes."),
    ownFlag("request", "The whole request, in place of arguments.", "JSON"),
    ownFlag("help", "Explain the command."),
    ownFlag("version", "Print the version."),
  ];
}

/** What a command takes besides the common flags. */
export function signatureOf(
  { fields, positional = [], rest, shorthands = {} }: Command,
): { positional: Parameter[]; rest?: Parameter; flags: Parameter[] } {
  const all = parametersOf(fields);
  return {
    positional: positional.map((field) => all.find((it) => it.field === field)!),
    rest: all.find(({ field }) => field === rest),
    flags: [
      ...Object.entries(shorthands).map(([name, { description }]) => ownFlag(name, description)),
      ...all.filter(({ field }) => field !== rest && !positional.includes(field)),
    ],
  };
}
