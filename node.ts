/**
 * `rouse` as a library under Node: the functions and schemas of `mod.ts`, as a client of the CLI.
 *
 * @module
 */
import type { Options, Path, Request, Response } from "./lib/library/api.ts";
import { runInChild } from "./lib/library/client.ts";

export * from "./lib/library/api.ts";

const LAUNCHER = new URL("../bin/rouse", import.meta.url);

/**
 * Runs a command, and yields the items that the CLI would print. Errors are items too. Leaving the
 * loop early ends the command, and releases all that it holds.
 */
export function execute<P extends Path>(
  request: { path_type: P } & Request<P>,
  options: Options = {},
): AsyncGenerator<Response<P>> {
  return runInChild(LAUNCHER, request, options) as AsyncGenerator<Response<P>>;
}

/** Runs a command through a jq filter, as `--jq` does. Error items bypass the filter. */
export function executeJq(
  request: Request,
  filter: string,
  options: Options = {},
): AsyncGenerator<unknown> {
  return runInChild(LAUNCHER, { ...request, jq: filter }, options);
}
