// A CLI's own way to get an answer by a schema. A CLI or its service fails the whole turn on a schema
// that it does not take, so only plain ones go that way. The prompt has the schema in any case.
import { join } from "@std/path";
import { writeAtomically } from "../util/files.ts";
import type { Turn } from "./runner.ts";

type Schema = Record<string, unknown>;

const PLAIN_KEYWORDS = [
  ...["type", "title", "description", "enum", "anyOf", "minimum", "maximum"],
  ...["properties", "required", "additionalProperties", "items", "minItems", "maxItems"],
];

/** Whether a schema and all inside it have only common keywords, and pass a test. */
function isPlain(schema: Schema, test: (part: Schema) => boolean): boolean {
  if (Object(schema) !== schema || Array.isArray(schema)) return false;
  const { properties = {}, anyOf = [], items = [], additionalProperties = false } = schema;
  const parts = [...Object.values(properties as Schema), ...[anyOf, items].flat()] as Schema[];
  return Object.keys(schema).every((key) => PLAIN_KEYWORDS.includes(key)) && test(schema) &&
    ("type" in schema || "anyOf" in schema || "enum" in schema) &&
    typeof additionalProperties === "boolean" && !Array.isArray(schema.items) &&
    parts.every((part) => isPlain(part, test));
}

/** The turn's schema as JSON, if it is a plain one of an object. */
function plainSchema({ messages }: Turn, test = (_: Schema): boolean => true): string | undefined {
  const { $schema: _, ...schema } = messages.find((it) => it.schema)?.schema ?? {};
  const isObject = schema.type === "object" && !schema.anyOf && !schema.enum;
  return isObject && isPlain(schema, test) ? JSON.stringify(schema) : undefined;
}

/** Claude Code's option for it. The model then answers by calling the tool StructuredOutput. */
export function claudeSchemaOptions(turn: Turn): string[] {
  const schema = plainSchema(turn);
  return schema ? [`--json-schema=${schema}`] : [];
}

/** Codex asks for OpenAI's strict mode, where all has a type and no property is optional. */
function isStrict(
  { type, anyOf, items, properties, required, additionalProperties }: Schema,
): boolean {
  const types = [type ?? []].flat();
  if (types.includes("array") && !items) return false;
  if (!types.includes("object")) return types.length > 0 || !!anyOf;
  const names = (list: unknown): string => JSON.stringify((list as string[] ?? []).toSorted());
  return additionalProperties === false && !!properties &&
    names(Object.keys(properties)) === names(required);
}

/** Codex's option for it. */
export function codexSchemaOptions(turn: Turn): string[] {
  const schema = plainSchema(turn, isStrict);
  if (!schema) return [];
  const path = join(turn.directory, "schema.json");
  writeAtomically(path, schema);
  return [`--output-schema=${path}`];
}
