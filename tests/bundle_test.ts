// What the speed of the bundle rests on, and what its being in parts must not break.
import { assert, assertEquals } from "@std/assert";
import { join } from "@std/path";
import { DatabaseSync } from "node:sqlite";
import { parseAst } from "rolldown/parseAst";
import { withEagerFunctions } from "../scripts/eager.ts";
import { awaitFile, fleetTest, MARKER, ROOT, types, until } from "./support/fleet.ts";
import { copySource } from "./support/source.ts";

const DIST = join(ROOT, "dist");
const partsIn = (directory) =>
  [...Deno.readDirSync(directory)].map(({ name }) => name).filter((it) => it.startsWith("cli-"));

/** Whether Deno has saved the code cache of a file of the bundle. */
function isCached(denoDir, name) {
  using cache = new DatabaseSync(join(denoDir, "v8_code_cache_v2"), { timeout: 10_000 });
  const cached = cache.prepare("SELECT specifier FROM codecache").all();
  return cached.some(({ specifier }) => specifier.endsWith(`/dist/${name}`));
}

Deno.test("cli.js names no other file or library for Deno to look up", () => {
  const code = Deno.readTextFileSync(join(DIST, "cli.js"));
  const named = [...code.matchAll(/\b(?:from|import\(?)["`]([\w.:@/-]+)["`]/g)];
  assertEquals(named.map(([, name]) => name), ["node:sqlite"]);
});

Deno.test("cli.js leaves none of its functions to be compiled late", () => {
  const { body } = parseAst(Deno.readTextFileSync(join(DIST, "cli.js")));
  assertEquals(body.filter(({ type }) => type === "FunctionDeclaration").length, 0);
});

for (
  const [args, input] of [
    [["enqueue", "cli", "x"]],
    [["deliver"]],
    [["hook", "claude"], '{"hook_event_name":"PostToolUse","session_id":"s"}'],
  ]
) {
  fleetTest(`${args[0]} needs only cli.js, and leaves it in the code cache`, async (fleet) => {
    await fleet.spawn("a", "true");
    const root = copySource(fleet, ["bin", "dist", "package.json"]);
    for (const part of partsIn(join(root, "dist"))) Deno.removeSync(join(root, "dist", part));
    const env = { DENO_DIR: fleet.path("cache") };
    // A read or write that is over at once needs no turn of the event loop, so one run may not do.
    await until(async () => {
      await fleet.ok(args, { program: [join(root, "bin/rouse")], env, input });
      return isCached(env.DENO_DIR, "cli.js");
    });
  });
}

async function outlastsUpgrade(fleet, place) {
  const root = copySource(fleet, ["bin", "dist", "package.json"], place);
  const env = { DENO_DIR: fleet.path("cache") };
  const program = [join(root, "bin/rouse")];
  // The marker of a dead owner, an env file and a model's runner each take a part of their own.
  await fleet.spawn("left", `[ -e started ] && exit; touch started; ${awaitFile("never")}`);
  await fleet.ok(["send", "left", "x"]);
  await until(() => fleet.read("started") !== null);
  await fleet.ok(["spawn", "model", "--runner", "acp", "--", join(ROOT, "bench/acp_agent")]);
  await fleet.spawn("filed", 'echo "$A"', ["--env-file", fleet.write("env", "A=from the file")]);
  const [first] = fleet.owners();
  const watcher = fleet.start(["deliver", "--watch", "--stream"], { program, env });
  await watcher.sees(MARKER);
  await until(
    () => partsIn(DIST).every((part) => isCached(env.DENO_DIR, part)),
    "all parts to load",
  );

  for (const part of partsIn(join(root, "dist"))) Deno.removeSync(join(root, "dist", part));
  Deno.writeTextFileSync(join(root, "dist/cli.js"), "throw new Error('another release');");
  Deno.kill(first.pid, "SIGKILL");
  await fleet.ok(["enqueue", "model", "x"]);
  await fleet.ok(["enqueue", "filed", "x"]);
  await fleet.ok(["enqueue", "left", "x"]);
  await watcher.sees(({ result }) => result === "pong");
  await watcher.sees(({ result }) => result === "from the file");
  await until(async () => (await fleet.mail()).every(({ state }) => state === "done"));
  assert(!types(watcher.items).includes("error"), watcher.stdout);
}

// Deno loads files in another way under node_modules.
for (const place of ["checkout", "node_modules/rouse"]) {
  fleetTest(`an owner in ${place} outlasts an upgrade`, (fleet) => outlastsUpgrade(fleet, place));
}

// The bundler runs under Deno, but npm leaves its binary out on a Node that "engines" rules out.
Deno.test("the lock file has npm install the bundler's binary on any Node", () => {
  const { packages } = JSON.parse(Deno.readTextFileSync(join(ROOT, "package-lock.json")));
  const bindings = Object.keys(packages).filter((name) => name.includes("@rolldown/binding-"));
  assert(bindings.length > 0);
  assertEquals(bindings.filter((name) => packages[name].engines), [], 'Delete their "engines".');
});

Deno.test("functions mean the same in parentheses", async () => {
  const code = `
    const early = hoisted(), base = { name: "base" };
    function hoisted() { return inner(); function inner() { return "hoisted"; } }
    class Counter { n = 1; get next() { return this.n + 1; } twice() { return (() => this.n * 2)(); } }
    const object = {
      early, "a b"() { return this.early; }, get late() { return "é😀"; },
      async *each(first = () => 1) { yield first(); }, ["com" + "puted"]() { return base.name; },
    };
    const named = () => {};
    function once() { once = () => "again"; return "first"; }
    const odd = { __proto__() { return "own"; }, toString() { return super.toString(); } };
    export const results = [
      object["a b"](), object.late, await Array.fromAsync(object.each()), object.computed(),
      once(), once(), Object.keys(odd), odd.toString(),
      new Counter().next, new Counter().twice(), named.name, hoisted.name, \`\${(() => 7)()}\`,
    ];
    export { hoisted };`;
  const load = (code) => import(`data:text/javascript,${encodeURIComponent(code)}`);
  const eager = withEagerFunctions(code);
  assertEquals((await load(eager)).results, (await load(code)).results);
  for (const wrapped of ["hoisted=(function", "each:(async function*(", "named = (() => {})"]) {
    assert(eager.includes(wrapped), wrapped);
  }
});
