// The one way from a request to its items, for the CLI, the library and MCP.
import { toMilliseconds } from "../../schemas/duration.ts";
import { badInput } from "../../schemas/error.ts";
import { type COMMON, object, type Parsed } from "../../schemas/fields.ts";
import { didYouMean } from "../util/nearest.ts";
import { Ndjson, type Output, Plain } from "../util/output.ts";
import { openContext, type Surroundings } from "../delivery/context.ts";
import { requestFields } from "./command.ts";
import { COMMANDS, isPath, loadCommand } from "../commands/table.ts";

/** Runs a request. A fatal error is thrown. `name` says how to refer to a field in an error. */
export async function* runRequest(
  request: unknown,
  surroundings: Surroundings,
  name?: (field: string) => string,
): AsyncGenerator<Output> {
  const path = (request as { path_type?: unknown } | null)?.path_type;
  if (!isPath(path)) {
    throw badInput(
      "bad_request",
      `The request must be an object whose "path_type" names a command, such as ` +
        `"agents/queue/deliver".${didYouMean(String(path), Object.keys(COMMANDS))}`,
    );
  }
  const command = await loadCommand(path);
  const fields = requestFields(path, command);
  if (!object(fields).fits(request)) {
    const problem = (await import("../../schemas/requests.ts")).problemWith(fields, request, name);
    const words = path.replaceAll("/", " ");
    throw badInput(
      "bad_request",
      `Cannot run "${words}". ${problem} See "rouse ${words} --help".`,
    );
  }
  const { jq, as, timeout } = request as Parsed<typeof COMMON>;
  const filter = typeof jq === "string"
    ? await (await import("./jq.ts")).compileJq(jq, surroundings.env)
    : null;
  await using context = await openContext(surroundings, {
    as: as ?? undefined,
    timeout: timeout === null || timeout === undefined
      ? undefined
      : { ms: toMilliseconds(timeout), text: String(timeout) },
  });
  context.ending.throwIfAborted();
  try {
    for await (const output of command.run(request, context)) {
      if (filter) yield* filter(output);
      else yield output;
    }
  } catch (error) {
    // A wait for a busy store that was cut short ends as what cut it short.
    if ((error as { code?: string } | null)?.code === "store_busy") context.ending.throwIfAborted();
    throw (await import("../vendors/codex_sandbox.ts")).blameSandbox(error, context.env);
  }
}

/** The items of an output as values. Text that is not NDJSON comes as a string. */
export function itemsOf(output: Output): unknown[] {
  if (output instanceof Ndjson) return output.lines().map((line) => JSON.parse(line));
  if (output instanceof Plain) return [output.text];
  return Array.isArray(output) ? output : [output];
}
