// Importing this rebuilds dist/ if the source has changed, so that no test runs an old bundle.
import { assert } from "@std/assert";
import { fromFileUrl } from "@std/path";

const SOURCE =
  "cli.ts mod.ts node.ts lib schemas offline scripts/bundle.ts deno.json package-lock.json";

// mod.js is written last. Tests that build at the same time each replace whole files.
const { success } = await new Deno.Command("/bin/sh", {
  args: [
    "-c",
    `[ -f dist/mod.js ] && [ -z "$(find ${SOURCE} -newer dist/mod.js)" ] || sh scripts/build`,
  ],
  cwd: fromFileUrl(new URL("../..", import.meta.url)),
  stderr: "inherit",
}).output();
assert(success, "The bundle does not build.");
