import { assert } from "@std/assert";
import { dirname, join } from "@std/path";
import { ROOT, ROUSE } from "./fleet.js";
import { sh } from "./git.js";

/** The `bash` blocks under a heading of a page. They need an account, or a mock. */
export function recipe(path, heading) {
  const page = Deno.readTextFileSync(join(ROOT, path));
  const section = page.split(/^## /m).find((text) => text.startsWith(`${heading}\n`));
  assert(section, `${path} has no section "${heading}"`);
  return [...section.matchAll(/^```bash\n(.*?)^```$/gms)].map(([, block]) => block.trimEnd());
}

/** Runs one block with `rouse` on PATH, and returns its output. */
export function follow(fleet, cwd, block) {
  return sh(fleet, cwd, `PATH="${dirname(ROUSE)}:$PATH"\n${block}`);
}
