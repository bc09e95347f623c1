// A request, run by a child process of the CLI. lib/cli/serve_client.ts is the other end.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { causeOf, errorItem, isErrorItem, RouseError } from "../../schemas/error.ts";
import { CLIENT_FLAG, LONGEST_LINE } from "../cli/serve_client.ts";
import { attempt } from "../util/files.ts";
import { readLines } from "../util/lines.ts";
import type { Options } from "./api.ts";

async function* itemsOfChild(
  [program, ...args]: string[],
  request: unknown,
  { env, cwd, signal }: Options,
): AsyncGenerator<unknown> {
  const order = `${JSON.stringify({ request, cwd })}\n`;
  // In a session of its own, so that Ctrl-C is for this program to handle. However this program
  // ends, the child's standard input closes, and it lets go of all that it holds.
  const child = spawn(program!, [...args, CLIENT_FLAG], { env, detached: true });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text) => stderr = (stderr + text).slice(-1000));
  const ended = new Promise<RouseError | undefined>((resolve) => {
    child.on("error", (error) => resolve(notStarted(error)));
    child.on(
      "close",
      (code, killer) => resolve(code === 0 ? undefined : died(killer ?? code, stderr)),
    );
  });
  const leave = (): void => {
    child.stdin.destroy();
    child.stdout.destroy();
  };
  signal?.addEventListener("abort", leave);
  try {
    // A child that never reads this is reported by how it ended.
    child.stdin.on("error", () => {}).write(order);
    let explained = false;
    for await (const { lines } of readLines(child.stdout, LONGEST_LINE)) {
      for (const line of lines) {
        signal?.throwIfAborted();
        // A child that is killed may leave half a line.
        const item: unknown = attempt(() => JSON.parse(line));
        explained ||= isErrorItem(item) && item.fatal;
        if (item !== undefined) yield item;
      }
    }
    const failure = await ended;
    if (failure && !explained) throw failure;
  } finally {
    signal?.removeEventListener("abort", leave);
    leave();
    await ended;
  }
}

function notStarted(error: unknown): RouseError {
  const advice = 'Put "rouse" on PATH, or pass the option "program" with the command that runs it.';
  return new RouseError("no_cli", `Cannot start the CLI: ${causeOf(error)}. ${advice}`);
}

function died(how: string | number | null, stderr: string): RouseError {
  const message = `The CLI ended with ${typeof how === "string" ? how : `status ${how}`}. ` +
    `Queued mail is kept; "rouse deliver" runs it. ${stderr}`;
  return new RouseError("interrupted", message.trim());
}

/** Yields a request's items. A program that has bundled us has no `launcher` beside it. */
export async function* runInChild(
  launcher: URL,
  request: unknown,
  options: Options,
): AsyncGenerator<unknown> {
  try {
    options.signal?.throwIfAborted();
    const program = options.program ?? [existsSync(launcher) ? fileURLToPath(launcher) : "rouse"];
    yield* itemsOfChild(program, request, options);
  } catch (error) {
    options.signal?.throwIfAborted();
    yield errorItem(error, true);
  }
}
