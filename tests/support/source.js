import { join } from "@std/path";
import { ROOT } from "./fleet.js";

function copy(from, to) {
  if (!Deno.statSync(from).isDirectory) return Deno.copyFileSync(from, to);
  Deno.mkdirSync(to, { recursive: true });
  for (const { name } of Deno.readDirSync(from)) copy(join(from, name), join(to, name));
}

const SOURCE = [
  "bin",
  "lib",
  "schemas",
  "offline",
  "cli.ts",
  "mod.ts",
  "deno.json",
  "package.json",
];

/** A copy of these parts of the checkout, by default all but the bundle, that goes with the fleet. */
export function copySource(fleet, parts = SOURCE, place = "a checkout") {
  const root = join(fleet.root, place);
  Deno.mkdirSync(root, { recursive: true });
  for (const name of parts) copy(join(ROOT, name), join(root, name));
  Deno.symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  return root;
}
