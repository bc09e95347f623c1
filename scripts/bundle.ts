// Bundles the CLI and the library into dist/, since Deno runs no TypeScript from under node_modules.
// A command pays for each file and each byte that it loads, so the CLI comes in a few parts.
import { dirname, fromFileUrl, join } from "@std/path";
import {
  build,
  type ChunkingContext,
  type OutputChunk,
  type OutputOptions,
  type Plugin,
} from "rolldown";
import { namesIn, removeTree, writeAtomically } from "../lib/util/files.ts";
import { withEagerFunctions } from "./eager.ts";

const ROOT = dirname(dirname(fromFileUrl(import.meta.url)));
const DIST = join(ROOT, "dist");
const inRoot = (file: string): string => join(ROOT, file);

/** The parts in order, each with the files that it starts from. It also gets what those import. */
const PARTS = {
  // What agents run on every tool call. This is cli.js itself.
  cli: [
    "lib/commands/agents/enqueue.ts",
    "lib/commands/agents/queue/deliver.ts",
    "lib/commands/hook.ts",
    "lib/delivery/detached.ts",
    "cli.ts",
  ],
  // A send, and an owner of `command` agents.
  waking: [
    "lib/commands/agents/message.ts",
    "lib/delivery/in_process.ts",
    "lib/runners/command.ts",
  ],
  everyday: [
    "lib/commands/agents/list.ts",
    "lib/commands/agents/queue/read.ts",
    "lib/commands/agents/spawn.ts",
    "lib/commands/agents/wait.ts",
    "lib/mail/batch.ts",
    "lib/mail/hook_mail.ts",
    "lib/requests/jq.ts",
    "lib/commands/whoami.ts",
  ],
  models: ["claude", "codex", "gemini", "acp"].map((name) => `lib/runners/${name}.ts`),
};

const ENTRY = "\0cli";
/** The heavy libraries stay outside, to load only when used. */
const LIBRARIES = /^(node:|jq-wasm$|pg$|@agentclientprotocol\/|@modelcontextprotocol\/)/;

/** A module of `@std`, from wherever the import map says. Only Deno can fetch one from JSR. */
async function standardModule(name: string): Promise<string> {
  const entry = Deno.makeTempFileSync({ suffix: ".js" });
  try {
    Deno.writeTextFileSync(entry, `export * from "${name}";`);
    const { success, stdout } = await new Deno.Command(inRoot("scripts/deno"), {
      args: ["bundle", "--quiet", entry],
      stderr: "inherit",
    }).output();
    if (!success) throw new Error(`Cannot bundle ${name}.`);
    return new TextDecoder().decode(stdout);
  } finally {
    Deno.removeSync(entry);
  }
}

const standard: Record<string, Promise<string>> = {};
const sources: Plugin = {
  name: "sources",
  resolveId: (id: string): string | null => id === ENTRY || id.startsWith("@std/") ? id : null,
  load(id: string): Promise<string> | string | null {
    if (id.startsWith("@std/")) return standard[id] ??= standardModule(id);
    if (id !== ENTRY) return null;
    return PARTS.cli.map((file) => `import ${JSON.stringify(inRoot(file))};`).join("");
  },
};

/** The part that a module goes into. A part imports statically only from those before it. */
function partOf(id: string, context: ChunkingContext): string {
  const neededBy = (...roots: string[]): string[] => {
    const found = new Set(roots);
    for (const module of found) {
      for (const imported of context.getModuleInfo(module)?.importedIds ?? []) found.add(imported);
    }
    return [...found];
  };
  if (id === ENTRY) return "cli";
  for (const [part, files] of Object.entries(PARTS)) {
    if (neededBy(...files.map(inRoot)).includes(id)) return part;
  }
  return neededBy(id).some((module) => module.includes("/node_modules/zod/")) ? "schemas" : "rest";
}

/** The `import("…")`s that Deno is kept from seeing, and that `deno compile` must still be shown. */
const hidden = new Set<string>();

/**
 * Before it runs a file, Deno looks up all that its `import("…")`s name, unless the name is computed.
 * That is too slow for cli.js, and for libraries. The other parts keep it: outside node_modules, one
 * that once failed to load, as for want of a descriptor, would never load.
 */
function withLateImports({ code, isEntry }: OutputChunk): string {
  return code.replace(/\bimport\(["`]([^"`]+)["`]\)/g, (call: string, name: string) => {
    if (!isEntry && !LIBRARIES.test(name)) return call;
    hidden.add(`import("${name}");\n`);
    return `import(String("${name}"))`;
  });
}

/**
 * An upgrade takes the old parts away, so a process that has lasted a second loads them all. Each
 * one that can last, but for the parent of a detached watcher, has the part that this goes into.
 */
function preloading(parts: OutputChunk[]): string {
  const imports = parts.filter(({ isEntry }) => !isEntry).map((it) => `import("./${it.fileName}")`);
  return `;(function later(tries) {
  AbortSignal.timeout(1000).onabort = () =>
    Promise.all([${imports}]).catch(() => tries > 1 && later(tries - 1));
})(60);`;
}

async function bundle(input: string, output: OutputOptions): Promise<OutputChunk[]> {
  const built = await build({
    input,
    output: { minify: true, ...output },
    external: LIBRARIES,
    plugins: [sources],
    platform: "neutral",
    preserveEntrySignatures: input === ENTRY ? false : "strict",
    checks: { ineffectiveDynamicImport: false },
    write: false,
  });
  return built.output as OutputChunk[];
}

const [library] = await bundle(inRoot("mod.ts"), { codeSplitting: false });
const parts = await bundle(ENTRY, {
  entryFileNames: "cli.js",
  chunkFileNames: "cli-[name]-[hash].js",
  codeSplitting: {
    includeDependenciesRecursively: false,
    groups: [{ name: partOf, debugName: "parts" }],
  },
});

const files = new Map([["mod.js", library!.code]]);
// cli.js comes after its parts, so that a command which starts meanwhile finds them.
for (const part of parts.toSorted((a, b) => Number(a.isEntry) - Number(b.isEntry))) {
  const code = withLateImports(part) + (part.name === "waking" ? preloading(parts) : "");
  files.set(part.fileName, part.isEntry || part.name in PARTS ? withEagerFunctions(code) : code);
}
files.set("embedded.js", [...hidden].join(""));
files.set("LICENSE-zod", Deno.readTextFileSync(inRoot("node_modules/zod/LICENSE")));

Deno.mkdirSync(DIST, { recursive: true });
for (const [name, code] of files) writeAtomically(join(DIST, name), code, 0o644);
for (const name of namesIn(DIST)) {
  if (name.endsWith(".js") && !files.has(name)) removeTree(join(DIST, name));
}
