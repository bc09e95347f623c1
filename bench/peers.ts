// The programs that rouse is compared with, installed by package name when first needed.
import { join } from "@std/path";
import { CACHE } from "./sandbox.ts";

// Each is a script that fills the current directory. Nothing is installed on the system.
const conda = (name: string): string =>
  `micromamba create --yes --quiet --override-channels -c conda-forge -p "$PWD/env" '${name}'`;
const debian = (name: string): string => `apt-get download ${name} && dpkg -x ./*.deb .`;

const PEERS = {
  jq: [conda("jq"), "env/bin/jq"],
  node: [conda("nodejs>=22.13"), "env/bin/node"],
  pueue: [conda("pueue"), "env/bin/pueue"],
  acpx: [
    "npm install --prefix . --ignore-scripts --no-audit --no-fund --loglevel=error acpx@0.19.1",
    "node_modules/acpx/dist/cli.js",
  ],
  nq: [debian("nq"), "usr/bin/nq"],
  "task-spooler": [debian("task-spooler"), "usr/bin/tsp"],
} as const;

/** The path of a peer's program, or why it could not be had. */
export async function peer(name: keyof typeof PEERS): Promise<string | Error> {
  const [script, program] = PEERS[name];
  const directory = join(CACHE, name);
  const install = `
    [ -e "$1/installed" ] && exit
    rm -rf "$1" && mkdir -p "$1" && cd "$1" && ${script} && test -e ${program} && touch installed`;
  const { success, stderr } = await new Deno.Command("sh", {
    args: ["-c", install, "sh", directory],
  }).output();
  if (success) return join(directory, program);
  const cause = new TextDecoder().decode(stderr).trim().split("\n").at(-1);
  return new Error(`Could not install ${name}: ${cause}`);
}
