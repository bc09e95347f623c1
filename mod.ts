/**
 * `rouse` as a library: every command as a typed async iterable, and the schemas.
 *
 * @example Wake an agent and wait for its answer
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { execute } from "./mod.ts";
 *
 * const env = { ROUSE_HOME: await Deno.makeTempDir() };
 * const request = { name: "greeter", text: "Hi", wait: true, command: ["echo", "Hello"] };
 * const items = await Array.fromAsync(execute({ path_type: "agents/spawn", ...request }, { env }));
 * assertEquals(items.find((item) => "text" in item)?.text, "Hello");
 *
 * await Array.fromAsync(execute({ path_type: "agents/remove", agent: "greeter" }, { env }));
 * await Deno.remove(env.ROUSE_HOME, { recursive: true });
 * ```
 *
 * @module
 */
import type * as z from "zod/mini";
import { TABLE } from "./lib/cli/table.ts";
import { serveTools } from "./lib/mcp/serve_tools.ts";
import { loadCommands, requestSchema } from "./lib/requests/command.ts";
import { itemsOf, runRequest } from "./lib/requests/run.ts";
import { ownSurroundings } from "./lib/requests/surroundings.ts";
import { errorItem } from "./schemas/error.ts";
import { Item as anyItem, ITEMS, type ItemTypes, responseSchema } from "./schemas/items.ts";

export { type Caller, resolveCaller } from "./lib/identity/caller.ts";
export { identify } from "./lib/identity/identity.ts";
export { detectAgentSession } from "./lib/identity/session.ts";
export type { Env } from "./lib/util/environment.ts";
export type { Memory, Outcome } from "./lib/runners/outcome.ts";
export type {
  Runner,
  RunnerContext,
  RunnerContext as Seat,
  Turn,
  TurnProcess,
  TurnTools,
} from "./lib/runners/runner.ts";
export type { Definition, Permissions, RunnerName, Worktree } from "./schemas/definition.ts";

/** @internal */
type Declared = {
  [P in keyof typeof TABLE]: Awaited<ReturnType<typeof TABLE[P]>>["default"];
};

/** @internal */
type Requests = {
  [P in Path]: { path_type: P } & Omit<Parameters<Declared[P]["run"]>[0], "jq">;
};

/** @internal */
type Items = ItemTypes;

/** @internal */
type Schema<T> = z.ZodMiniType<T>;

/** The path of a command, as in a request's `path_type`. */
export type Path = keyof Declared;

/** The request of a command. Its fields are the command's flags, with `_` for `-`. */
export type Request<P extends Path = Path> = Requests[P];

/** An item by its name, or with no name any item. */
export type Item<Name extends keyof Items = Exclude<keyof Items, "PlainText">> = Items[Name];

/** What a command yields: its own items, and error items. */
export type Response<P extends Path = Path> = Item<Declared[P]["items"][number] | "ErrorItem">;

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

async function* run(
  request: unknown,
  { env, cwd, signal, program }: Options,
): AsyncGenerator<unknown> {
  try {
    const own = ownSurroundings("mod", import.meta.url, env ?? Deno.env.toObject(), cwd);
    const surroundings = { ...own, serveTools, signal, ...(program && { self: () => program }) };
    for await (const output of runRequest(TABLE, request, surroundings)) yield* itemsOf(output);
  } catch (error) {
    signal?.throwIfAborted();
    yield errorItem(error, true);
  }
}

/**
 * Runs a command, and yields the items that the CLI would print. Errors are items too. Leaving the
 * loop early ends the command, and releases all that it holds.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 *
 * const env = { ROUSE_HOME: "/nowhere/yet" };
 * const items = await Array.fromAsync(execute({ path_type: "agents/queue/deliver" }, { env }));
 * assertEquals(items, ["AllAgentsActive"]);
 * ```
 */
export function execute<P extends Path>(
  request: { path_type: P } & Request<P>,
  options: Options = {},
): AsyncGenerator<Response<P>> {
  return run(request, options) as AsyncGenerator<Response<P>>;
}

/**
 * Runs a command through a jq filter, as `--jq` does. Error items bypass the filter.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 *
 * const items = executeJq({ path_type: "whoami", as: "ci" }, ".agent_instance_hierarchy", { env: {} });
 * assertEquals(await Array.fromAsync(items), ["cli/ci"]);
 * ```
 */
export function executeJq(
  request: Request,
  filter: string,
  options: Options = {},
): AsyncGenerator<unknown> {
  return run({ ...request, jq: filter }, options);
}

/**
 * The zod schemas of each command's request and response.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 *
 * const { request } = schemas["agents/message"];
 * assertEquals(request.safeParse({ path_type: "agents/message", to: "a", txt: "Hi" }).success, false);
 * ```
 */
export const schemas: {
  [P in Path]: { request: Schema<Request<P>>; response: Schema<Response<P>> };
} = Object.fromEntries(
  (await loadCommands(TABLE)).map(([path, command]) => [
    path,
    { request: requestSchema(path, command), response: responseSchema(command.items) },
  ]),
) as unknown as typeof schemas;

/**
 * The zod schema of each item by its name, and as `Item` the union of all.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 *
 * const line = '{"agent_instance_hierarchy":"cli/a","value":{"type":"Text","text":"Hi"}}';
 * assertEquals(itemSchemas.Value.parse(JSON.parse(line)).value, { type: "Text", text: "Hi" });
 * ```
 */
export const itemSchemas: { [Name in keyof Items]: Schema<Item<Name>> } & { Item: Schema<Item> } = {
  ...ITEMS,
  Item: anyItem,
};
