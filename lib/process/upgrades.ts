// A version manager deletes `26.3.0/bin` and makes `26.3.1/bin`. Paths that we stored must follow.
import { basename, dirname, join } from "@std/path";
import { attempt, namesIn } from "../util/files.ts";
import { findProgram } from "./programs.ts";

// A lone number is no version: `project2` does not replace `project1`.
const VERSION = /\d+([._]\d+)+/g;

const exists = (path: string): boolean => !!attempt(() => Deno.statSync(path));
const compare = (a: string, b: string): number => a.localeCompare(b, "en", { numeric: true });

/** Whether an upgrade is likely to take this path away. */
function hasVersion(path: string): boolean {
  return path.search(VERSION) >= 0;
}

/** The paths that differ from this absolute one only in their versions. */
function otherVersions(path: string): string[] {
  const shape = (name: string): string => name.replace(VERSION, "/");
  return path.split("/").reduce((directories, name) =>
    directories.flatMap((directory) => {
      const names = hasVersion(name) ? attempt(() => namesIn(directory)) ?? [] : [name];
      return names.filter((it) => shape(it) === shape(name)).map((it) => join(directory, it));
    }), ["/"]).filter(exists);
}

/** The path, or if it is gone another version of it: the one that is on `PATH`, else the newest. */
function successor(path: string, PATH: string): string {
  if (!path.startsWith("/") || !hasVersion(path) || exists(path)) return path;
  const others = otherVersions(path);
  const chosen = PATH.split(":").map((entry) => entry.replace(/\/+$/, ""))
    .flatMap((entry) => others.filter((other) => [other, dirname(other)].includes(entry)));
  return chosen[0] ?? others.sort(compare).at(-1) ?? path;
}

/** A stored program and its `PATH`, where they are today. `PATH` is that of the present command. */
export function afterUpgrades<T extends { program: string; path: string }>(
  stored: T,
  PATH = "",
): T {
  const entries = stored.path.split(":");
  const directories = entries.map((entry) => successor(entry, PATH));
  let program = successor(stored.program, PATH);
  // One that was found on PATH may have moved to another directory of it.
  if (!exists(program) && entries.includes(dirname(program))) {
    const absolute = directories.filter((directory) => directory.startsWith("/")).join(":");
    program = findProgram(basename(program), absolute, "/") ?? program;
  }
  return { ...stored, program, path: directories.join(":") };
}

/**
 * Runs `$0`; once that is gone, the `rouse` on `PATH`; and for a timer or a desktop application,
 * whose `PATH` has none, the last match of the glob `$1`.
 */
const FIND_AGAIN = 'IFS=; rouse_found=$0; for rouse_at in $1 "$(command -v rouse)" "$0"; do ' +
  '[ -x "$rouse_at" ] && rouse_found=$rouse_at; done; shift; exec "$rouse_found" "$@"';

/** A command for a file that outlasts this version of the installed `rouse`. */
export function lastingCommand(rouse: string): string[] {
  if (!hasVersion(rouse)) return [rouse];
  const glob = rouse.replace(/[*?[]/g, "[$&]").replace(VERSION, "[0-9]*");
  return ["/bin/sh", "-c", FIND_AGAIN, rouse, glob];
}
