// What the bundle must hold, and what an upgrade must not break.
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { join } from "@std/path";
import { allAndAny, awaitFile, fleetTest, MARKER, ROOT, types, until } from "./support/fleet.js";
import { copySource } from "./support/source.js";

const read = (file) => Deno.readTextFileSync(join(ROOT, file));

// The bundler hoists a static import of anything outside the bundle, even from a lazy module.
Deno.test("no command loads a library or a slow built-in module before it needs one", () => {
  const imports = (file) =>
    [...read(file).matchAll(/\b(?:from|import) ?"([\w.:@/-]+)"/g)].map(([, name]) => name);
  assertEquals(imports("dist/cli.js"), []);
  assertEquals(imports("dist/node.js").sort(), ["node:child_process", "node:fs", "node:url"]);
});

Deno.test("the licence of a bundled library ships with it", () => {
  assertStringIncludes(read("dist/LICENSES"), read("node_modules/zod/LICENSE"));
});

Deno.test("the lock file names no registry to download from", () => {
  const packages = Object.entries(JSON.parse(read("package-lock.json")).packages);
  assert(packages.length > 1);
  assertEquals(packages.filter(([, { resolved }]) => resolved), []);
});

async function outlastsUpgrade(fleet, place) {
  const root = copySource(fleet, ["bin", "dist", "package.json"], place);
  const env = { DENO_DIR: fleet.path("cache") };
  const program = [join(root, "bin/rouse")];
  // The marker of a dead owner, an env file and a model's runner each need code that loads late.
  await fleet.spawn("left", `[ -e started ] && exit; touch started; ${awaitFile("never")}`);
  await fleet.ok(["send", "left", "x"]);
  await until(() => fleet.read("started") !== null);
  await fleet.ok(["spawn", "model", "--runner", "acp", "--", join(ROOT, "bench/acp_agent")]);
  await fleet.spawn("filed", 'echo "$A"', ["--env-file", fleet.write("env", "A=from the file")]);
  const [first] = fleet.owners();
  const watcher = fleet.start(["deliver", "--watch", "--stream"], { program, env });
  await watcher.sees(MARKER);

  Deno.removeSync(join(root, "dist"), { recursive: true });
  Deno.mkdirSync(join(root, "dist"));
  Deno.writeTextFileSync(join(root, "dist/cli.js"), "throw new Error('another release');");
  Deno.kill(first.pid, "SIGKILL");
  await fleet.ok(["enqueue", "model", "x"]);
  await fleet.ok(["enqueue", "filed", "x"]);
  await fleet.ok(["enqueue", "left", "x"]);
  await watcher.sees(({ result }) => result === "pong");
  await watcher.sees(({ result }) => result === "from the file");
  await until(async () => allAndAny(await fleet.mail(), ({ state }) => state === "done"));
  assert(!types(watcher.items).includes("error"), watcher.stdout);
}

// Deno loads files in another way under node_modules.
for (const place of ["checkout", "node_modules/rouse"]) {
  fleetTest(`an owner in ${place} outlasts an upgrade`, (fleet) => outlastsUpgrade(fleet, place));
}
