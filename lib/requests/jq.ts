// `--jq`: real jq, compiled to WebAssembly.
import { badInput, errorItem, isErrorItem, RouseError } from "../../schemas/error.ts";
import { Ndjson, type Output, Plain } from "../util/output.ts";
import type { ErrorItem } from "../../schemas/stream.ts";
import type { Env } from "../util/environment.ts";

const MARKER_LINE = '"AllAgentsActive"';

/**
 * A call costs about a millisecond, so one call takes many items. This keeps them apart: none can
 * read or cut off the next, and a failure comes back as a line that starts with `failed`.
 */
function programFor(filter: string, failed: string, env: Env): string {
  // The embedded jq has a made-up environment of its own.
  const variables = /env|ENV/.test(filter) ? JSON.stringify(env) : "{}";
  return `${variables} as $ENV | def env: $ENV; def input: error("no more inputs"); def inputs: empty;
def halt_error(status): error; def halt_error: error; def halt: empty;
def rouse_filter: ${filter}
;
. as $item
| try ([rouse_filter] | if has(1) then . else .[0] | values end)
  catch if $item == ${MARKER_LINE} then empty else {"${failed}": .} end`;
}

const GUARD = 'Items differ in shape; guard the filter with "select" or "?".';

function failure(cause: unknown, advice = GUARD): ErrorItem {
  const text = typeof cause === "string" ? cause : JSON.stringify(cause);
  const message = `The jq filter failed on an item: ${text.slice(0, 500)}. ${advice}`;
  return errorItem(new RouseError("jq_failed", message));
}

/** Compiles a filter, or refuses it. The result filters outputs; error items pass it by. */
export async function compileJq(
  filter: string,
  env: Env,
): Promise<(output: Output) => AsyncGenerator<Output>> {
  const { loadJq } = await import("jq-wasm");
  let jq = await loadJq();
  const failed = crypto.randomUUID();
  filter = filter.trim() ? filter : ".";
  const program = programFor(filter, failed, env);
  // Alone first, for jq's own message on it. The space keeps a leading "-" from being an option.
  for (const candidate of [` ${filter}`, program]) {
    const { exitCode, stderr } = jq.raw("", candidate);
    if (exitCode === 0) continue;
    throw badInput(
      "bad_jq",
      `The jq filter does not compile, so nothing was done. ${stderr.trim()}`,
    );
  }

  async function* filterLines(lines: Ndjson): AsyncGenerator<Output> {
    let stdout: string;
    try {
      const ran = jq.raw(lines.text, program, ["-c"]);
      if (ran.exitCode !== 0) throw new Error(ran.stderr);
      stdout = ran.stdout.trimEnd();
    } catch {
      // jq itself gave up, as on endless recursion. A fresh one finds the item to blame.
      jq = await loadJq();
      const each = lines.lines();
      if (each.length === 1) {
        return each[0] === MARKER_LINE ? undefined : yield failure(
          "jq ran out of memory or stack",
          "Look for endless recursion in the filter.",
        );
      }
      for (const half of [each.splice(0, each.length >> 1), each]) {
        yield* filterLines(new Ndjson(`${half.join("\n")}\n`));
      }
      return;
    }
    if (!stdout.includes(failed)) return stdout ? yield new Ndjson(`${stdout}\n`) : undefined;
    for (const line of stdout.split("\n")) {
      yield line.startsWith(`{"${failed}"`)
        ? failure(JSON.parse(line)[failed])
        : new Ndjson(`${line}\n`);
    }
  }

  return async function* (output: Output): AsyncGenerator<Output> {
    if (output instanceof Plain) return yield output;
    if (output instanceof Ndjson) return yield* filterLines(output);
    let text = "";
    for (const item of Array.isArray(output) ? output : [output]) {
      if (!isErrorItem(item)) text += `${JSON.stringify(item)}\n`;
      else {
        if (text) yield* filterLines(new Ndjson(text));
        text = "";
        yield item;
      }
    }
    if (text) yield* filterLines(new Ndjson(text));
  };
}
