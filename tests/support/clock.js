// A copy of the build whose wall clock can be set. The machine's own is never touched.
import { join } from "@std/path";
import { writeAtomically } from "../../lib/util/files.ts";
import { copySource } from "./source.js";

/** Returns `{ root, program, shift, reset }`. `shift(ms)` moves the clock of all its processes. */
export function buildWithClock(fleet) {
  const root = copySource(fleet, ["bin", "dist", "package.json"], "clocked");
  const file = join(root, "offset");
  let offset = 0;
  const shift = (ms) => writeAtomically(file, String(offset += ms));
  shift(0);
  const cli = join(root, "dist/cli.js");
  const patch = `{ const { now } = Date;
    Date.now = () => now() + Number(Deno.readTextFileSync(${JSON.stringify(file)})); }\n`;
  Deno.writeTextFileSync(cli, patch + Deno.readTextFileSync(cli));
  return { root, program: [join(root, "bin/rouse")], shift, reset: () => shift(-offset) };
}
