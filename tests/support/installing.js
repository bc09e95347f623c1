// Installing from a copy of the checkout, with the machine's own way to the registry.
import { assert } from "@std/assert";
import { dirname, join } from "@std/path";
import { ROOT } from "./fleet.js";

// npm and Deno need this machine's settings to reach the registry. rouse itself gets none of them.
const FOR_INSTALLERS =
  /^(PATH|HOME|(npm_config|NPM_CONFIG)_(registry|REGISTRY|userconfig|cache)|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|DENO_(CERT|TLS_CA_STORE|DIR)|DENORT_BIN|(https?|no)_proxy|(HTTPS?|NO)_PROXY)$/;
const ENV = Object.fromEntries(
  Object.entries(Deno.env.toObject()).filter(([name]) => FOR_INSTALLERS.test(name)),
);

export async function attempt(cwd, [program, ...args], env = {}) {
  const { success, stdout, stderr } = await new Deno.Command(program, {
    args,
    cwd,
    clearEnv: true,
    env: { ...ENV, ...env },
  }).output();
  const [out, err] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
  return { success, out, all: out + err };
}

export async function run(cwd, command, env) {
  const { success, out, all } = await attempt(cwd, command, env);
  assert(success, `${command.join(" ")} failed:\n${all}`);
  return out;
}

/** A test with a repository of the files as they are now, and an empty place to install into. */
export function installTest(name, body, options = {}) {
  Deno.test(name, options, async (t) => {
    const root = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "rouse-install-" }));
    const [checkout, place] = [join(root, "a checkout"), join(root, "my tools")];
    try {
      const files = await run(ROOT, [
        "git",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
      ]);
      for (const file of files.split("\0").filter(Boolean)) {
        Deno.mkdirSync(dirname(join(checkout, file)), { recursive: true });
        Deno.copyFileSync(join(ROOT, file), join(checkout, file));
      }
      Deno.mkdirSync(place);
      const commit =
        "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test";
      await run(checkout, ["sh", "-c", commit], { GIT_CONFIG_GLOBAL: "/dev/null" });
      const smoke = async (rouse, env) => {
        Deno.removeSync(checkout, { recursive: true });
        await run(place, ["sh", join(ROOT, "scripts", "smoke"), rouse], env);
      };
      await body({ checkout, place, smoke, url: `git+file://${encodeURI(checkout)}` }, t);
    } finally {
      await Deno.remove(root, { recursive: true });
    }
  });
}
