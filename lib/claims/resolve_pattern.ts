import { basename, dirname, join, resolve } from "@std/path";
import { attempt } from "../util/files.ts";
import { checkPattern, type PathPattern } from "./path_pattern.ts";

/**
 * Gives a path or glob, as typed in `cwd`, the one spelling that all who mean it arrive at. The
 * part that exists is taken literally, with symbolic links followed; only the rest can be a glob.
 */
export function resolvePattern(cwd: string, text: string): PathPattern {
  let existing = resolve(cwd, text);
  const rest: string[] = [];
  let real: string | undefined;
  while (!(real = attempt(() => Deno.realPathSync(existing))) && existing !== dirname(existing)) {
    rest.unshift(basename(existing));
    existing = dirname(existing);
  }
  real ??= existing;
  // Of what does not exist yet, a name with an extension is taken for a file.
  const directory = rest.length === 0
    ? Deno.statSync(real).isDirectory
    : text.endsWith("/") || !/[^/]\.[^/]+$/.test(rest.at(-1)!);
  const pattern = { path: join(real, ...rest), literal: real.length, directory };
  checkPattern(pattern);
  return pattern;
}
