/**
 * `rouse` as a library: every command as a typed async iterable, and the schemas.
 *
 * @module
 */
import type * as z from "zod/mini";
import { type Command, type Fields, requestSchema } from "./lib/commands/command.ts";
import { itemsOf, runRequest } from "./lib/commands/run.ts";
import { ownSurroundings } from "./lib/commands/surroundings.ts";
import { type COMMANDS, loadCommands, type Path } from "./lib/commands/table.ts";
import { errorItem } from "./schemas/error.ts";
import type { COMMON } from "./schemas/fields.ts";
import { type ItemTypes, responseSchema } from "./schemas/items.ts";

export { type Caller, resolveCaller } from "./lib/identity/caller.ts";
export { identify } from "./lib/identity/identity.ts";
export { detectAgentSession } from "./lib/identity/session.ts";
export type { Outcome, Runner, Seat, Turn, TurnProcess } from "./lib/runners/runner.ts";
export { Item, Value } from "./schemas/items.ts";
export * from "./schemas/typed_items.ts";
export type { Path };

type Declared<P extends Path> = Awaited<ReturnType<typeof COMMANDS[P]>>["default"];
type Input<F extends Fields> = z.input<
  z.ZodMiniObject<F & Omit<typeof COMMON, "jq">, z.core.$strict>
>;

/** The request of a command. */
export type Request<P extends Path = Path> = P extends Path
  ? { path_type: P } & Input<Declared<P>["fields"]>
  : never;

/** What a command yields. */
export type Response<P extends Path = Path> = ItemTypes[Declared<P>["items"][number] | "ErrorItem"];

/** How to run a request. */
export interface Options {
  /** The environment, which decides the caller and the state directory. This process's by default. */
  env?: Record<string, string>;
  /** What relative paths start from. This process's directory by default. */
  cwd?: string;
  /** Ends the command, and any turns that it runs in this process. Its reason is then thrown. */
  signal?: AbortSignal;
  /** The command that runs the `rouse` CLI, for detached owners. Found by itself by default. */
  program?: string[];
}

async function* items(
  request: unknown,
  { env, cwd, signal, program }: Options,
): AsyncGenerator<unknown> {
  try {
    const own = ownSurroundings("mod", import.meta.url, env ?? Deno.env.toObject(), cwd);
    const surroundings = { ...own, signal, ...(program && { self: () => program }) };
    for await (const output of runRequest(request, surroundings)) yield* itemsOf(output);
  } catch (error) {
    signal?.throwIfAborted();
    yield errorItem(error, true);
  }
}

/** Runs a command, and yields the items that the CLI would print. Errors are items too. */
export function execute<P extends Path>(
  request: { path_type: P } & Request<P>,
  options: Options = {},
): AsyncGenerator<Response<P>> {
  return items(request, options) as AsyncGenerator<Response<P>>;
}

/** Runs a command through a jq filter, as `--jq` does. Error items bypass the filter. */
export function executeJq(
  request: Request,
  filter: string,
  options: Options = {},
): AsyncGenerator<unknown> {
  return items({ ...request, jq: filter }, options);
}

/** The zod schemas of each command's request and items. */
export type Schemas = {
  [P in Path]: { request: z.ZodMiniType<Request<P>>; response: z.ZodMiniType<Response<P>> };
};

/** The zod schemas of each command's request and items. */
export const schemas: Schemas = Object.fromEntries(
  (await loadCommands()).map(([path, command]: [Path, Command]) => [
    path,
    { request: requestSchema(path, command), response: responseSchema(command.items) },
  ]),
) as unknown as Schemas;
