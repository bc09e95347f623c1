import { resolve } from "@std/path";
import { attempt } from "../util/files.ts";

/** Whether the path is a file that somebody may execute. */
export function isExecutable(path: string): boolean {
  const info = attempt(() => Deno.statSync(path));
  return info?.isFile === true && ((info.mode ?? 0o111) & 0o111) !== 0;
}

/** Whether the path is a directory. */
export function isDirectory(path: string): boolean {
  return attempt(() => Deno.statSync(path).isDirectory) === true;
}

/** The absolute path that a shell in `cwd` would run for `name`, or null. */
export function findProgram(name: string, path: string, cwd: string): string | null {
  const directories = name.includes("/") ? ["."] : path.split(":");
  return directories.map((directory) => resolve(cwd, directory, name)).find(isExecutable) ?? null;
}
