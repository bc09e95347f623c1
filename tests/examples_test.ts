import { assert, assertEquals } from "@std/assert";
import { join } from "@std/path";
import { ROOT } from "./support/fleet.ts";

const read = (file) => Deno.readTextFileSync(join(ROOT, file));

Deno.test("every export of the library has an example, in a file whose examples are run", () => {
  const mod = read("mod.ts");
  const exports = [
    ...[...mod.matchAll(/^export (?:type|interface|function|const) (\w+)/gm)]
      .map(([, name]) => ["mod.ts", name]),
    ...[...mod.matchAll(/^export (?:type )?\{([^}]+)\} from "\.\/([^"]+)"/gm)]
      .flatMap(([, names, file]) => names.match(/\b(?!type\b)\w+/g).map((name) => [file, name])),
  ];
  assert(exports.some(([, name]) => name === "Runner"));
  const run = read("scripts/test").split("--doc")[1].split(/\s+/);
  const lacking = exports.filter(([file, name]) =>
    !run.some((path) => file === path || file.startsWith(`${path}/`)) ||
    !new RegExp(`@example(?:(?!\\*/)[^])*\\*/\\nexport (?:async )?\\w+ ${name}\\b`).test(read(file))
  );
  assertEquals(lacking, []);
});
