import { join } from "@std/path";
import { attempt, namesIn, removeTree } from "../util/files.ts";

/** Fills `copy` with links to all that `original` holds, but for one name. */
export function mirror(original: string, copy: string, except: string): void {
  Deno.mkdirSync(copy, { recursive: true, mode: 0o700 });
  const isLinked = (name: string): boolean =>
    attempt(() => Deno.readLinkSync(join(copy, name))) === join(original, name);
  const names = new Set(attempt(() => namesIn(original)));
  for (const name of new Set([...names, ...namesIn(copy)])) {
    if (name === except || (names.has(name) && isLinked(name))) continue;
    // A file that the CLI made here stays, unless the user has one of that name.
    if (names.has(name) || isLinked(name)) removeTree(join(copy, name));
    if (names.has(name)) Deno.symlinkSync(join(original, name), join(copy, name));
  }
}
