// The public interface as data. Run as a script, it rewrites the snapshot that guards it.
import { commonFlags, signatureOf } from "../lib/cli/flags.ts";
import { SHORT_NAMES } from "../lib/cli/route.ts";
import { TABLE } from "../lib/cli/table.ts";
import { loadCommands, requestSchema } from "../lib/requests/command.ts";
import { Item, toJsonSchema } from "../schemas/items.ts";
import * as library from "../mod.ts";

/** Where the snapshot is kept. */
export const SNAPSHOT: URL = new URL("../tests/fixtures/interface.json", import.meta.url);

/** Every command with its flags and schemas, every item, and the library's exports. */
export async function currentInterface(): Promise<unknown> {
  const commands = (await loadCommands(TABLE)).map(([path, command]) => {
    const { positional, flags } = signatureOf(command);
    return [path, {
      arguments: { ...positional.map(({ field }) => field) },
      flags: [...flags, ...commonFlags()].map(({ name }) => name),
      request: toJsonSchema(requestSchema(path, command)),
      response: command.items,
    }];
  });
  const whole = {
    library: Object.keys(library),
    short_names: SHORT_NAMES,
    commands: Object.fromEntries(commands),
    items: toJsonSchema(Item).$defs,
  };
  // The wording of help is free to change.
  const isWording = (key: string, value: unknown): boolean =>
    ["title", "description", "$schema"].includes(key) && typeof value === "string";
  return JSON.parse(
    JSON.stringify(whole, (key, value) => isWording(key, value) ? undefined : value),
  );
}

function facts(value: unknown, path: string): string[] {
  if (typeof value !== "object" || value === null) return [`${path} = ${value}`];
  if (Array.isArray(value)) return value.flatMap((entry) => facts(entry, path));
  return Object.entries(value).flatMap(([key, entry]) => facts(entry, `${path}.${key}`));
}

/** What a program written against `released` could trip over in `current`. */
export function breaks(released: unknown, current: unknown): string[] {
  const [before, now] = [new Set(facts(released, "")), new Set(facts(current, ""))];
  const isDemand = (fact: string): boolean => fact.includes(".request.required = ");
  const oldCommand = (fact: string): boolean => before.has(fact.replace(/ = .*/, " = path_type"));
  return [
    ...[...before.difference(now)].filter((fact) => !isDemand(fact)).map((fact) => `gone: ${fact}`),
    ...[...now.difference(before)].filter((fact) => isDemand(fact) && oldCommand(fact)).map((
      fact,
    ) => `new: ${fact}`),
  ];
}

if (import.meta.main) {
  const current = await currentInterface();
  const broken = breaks(JSON.parse(Deno.readTextFileSync(SNAPSHOT)), current);
  if (broken.length > 0) {
    console.error(`This would break programs that use rouse:\n${broken.join("\n")}`);
    Deno.exit(1);
  }
  Deno.writeTextFileSync(SNAPSHOT, `${JSON.stringify(current, null, 1)}\n`);
}
