// The shape of the source: imports run one way, and nothing is exported in vain.
import { assertEquals } from "@std/assert";
import { dirname, join } from "@std/path";
import { ROOT } from "./support/fleet.ts";

/** A layer imports only itself and those on later lines. */
const LAYERS = [
  ["cli.ts", "mod.ts"],
  ["lib/cli", "lib/mcp"],
  ["lib/commands"],
  ["lib/delivery"],
  ["lib/runners", "lib/store", "lib/identity"],
  ["lib/process"],
  ["schemas"],
];

function filesIn(path) {
  if (!Deno.statSync(join(ROOT, path)).isDirectory) return path.endsWith(".ts") ? [path] : [];
  return [...Deno.readDirSync(join(ROOT, path))].filter(({ name }) => name !== "node_modules")
    .flatMap(({ name }) => filesIn(join(path, name)));
}

const read = (file) => Deno.readTextFileSync(join(ROOT, file));
const layerOf = (file) =>
  LAYERS.flat().find((layer) => file === layer || file.startsWith(`${layer}/`));
const depthOf = (layer) => LAYERS.findIndex((line) => line.includes(layer));
const SOURCE = LAYERS.flat().flatMap(filesIn);

function importsOf(file) {
  return [...read(file).matchAll(/(?:from |import\()"(\.[^"]+\.ts)"/g)].map(([, path]) =>
    join(dirname(file), path)
  );
}

function isAllowed(file, imported) {
  const [from, to] = [layerOf(file), layerOf(imported)];
  // The table lists every command, the front ends among them.
  if (from === to || file === "lib/commands/table.ts") return true;
  return from === "lib/store" ? to === "schemas" : depthOf(to) > depthOf(from);
}

Deno.test("imports run one way", () => {
  const wrong = SOURCE.flatMap((file) =>
    importsOf(file).filter((it) => !isAllowed(file, it)).map((it) => `${file} → ${it}`)
  );
  assertEquals(wrong, []);
  assertEquals([
    isAllowed("lib/runners/a.ts", "lib/store/b.ts"),
    isAllowed("schemas/a.ts", "lib/process/b.ts"),
  ], [false, false]);
});

Deno.test("every exported value is used by another file", () => {
  const everything = [...SOURCE, ...["tests", "bench", "scripts", "examples"].flatMap(filesIn)].map(
    (file) => [file, read(file)],
  );
  const whole = new Set(["mod.ts", ...importsOf("schemas/typed_items.ts")]);
  const unused = SOURCE.filter((file) => !whole.has(file)).flatMap((file) =>
    [...read(file).matchAll(/^export (?:async )?(?:function\*?|const|class) (\w+)/gm)]
      .filter(([, name]) =>
        !everything.some(([other, text]) =>
          other !== file && new RegExp(`\\b${name}\\b`).test(text)
        )
      )
      .map(([, name]) => `${file}: ${name}`)
  );
  assertEquals(unused, []);
});
