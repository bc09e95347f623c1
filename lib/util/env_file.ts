import { badInput } from "../../schemas/error.ts";
import { MAX } from "../../schemas/sizes.ts";
import type { Env } from "./environment.ts";
import { fileSource, readText } from "./text_file.ts";

// A comment, a blank line, or [export] NAME=VALUE with the value in single, double or no quotes.
const ENTRY = new RegExp(
  String.raw`[^\S\n]*(?:(?:export[^\S\n]+)?([A-Za-z_]\w*)[^\S\n]*=` +
    String.raw`(?:[^\S\n]*'([^']*)'|[^\S\n]*"((?:[^"\\]|\\[^])*)"|(?![^\S\n]*["'])([^\n]*?))` +
    String.raw`(?:[^\S\n]+#[^\n]*|[^\S\n]*)|#[^\n]*|)(?:\n|$)`,
  "y",
);
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

/** Reads a file of `NAME=VALUE` lines. Nothing in a value is expanded or run. */
export async function readEnvFile(path: string): Promise<Env> {
  const source = fileSource("env file", path);
  const text = (await readText(source, MAX.settingsFile)).replace(/\r\n?/g, "\n");
  const entries: [string, string][] = [];
  for (let at = 0; at < text.length; at = ENTRY.lastIndex) {
    ENTRY.lastIndex = at;
    const [whole, name, single, double, bare] = ENTRY.exec(text) ?? [];
    if (whole === undefined || whole.includes("\0")) {
      // The line itself may be a secret, so only its number is given.
      const line = text.slice(0, at).split("\n").length;
      throw badInput(
        "bad_env_file",
        `${source.what} has no NAME=VALUE on line ${line}, or a quote there is not closed. Mend it.`,
      );
    }
    const unescaped = double?.replace(/\\([nrt"\\$])/g, (_, char) => ESCAPES[char] ?? char);
    if (name) entries.push([name, single ?? unescaped ?? bare!.trim()]);
  }
  return Object.fromEntries(entries);
}
