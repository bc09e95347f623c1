// A fleet on an imitated Mac: the real bundle and real processes, under Darwin's rules.
import { join } from "@std/path";
import { findProgram } from "../../../lib/process/programs.ts";
import { fleetTest, PATH, ROOT } from "../fleet.js";

const own = (name) => Deno.readTextFileSync(new URL(name, import.meta.url));

/**
 * As `fleetTest`. The body also gets `mac`: `ok`, `fails` and `start` run a command there, `set`
 * changes its `hostname`, `boot` or `sandbox`, and `script` runs JavaScript under its rules.
 */
export function macTest(name, body, { ignore = false } = {}) {
  fleetTest(name, async (fleet) => {
    const directory = join(fleet.root, "mac");
    const put = (name, text) =>
      Deno.writeTextFileSync(join(directory, name), text, { mode: 0o755 });
    Deno.mkdirSync(directory);
    Deno.symlinkSync(join(ROOT, "node_modules"), join(directory, "node_modules"));
    const prelude = own("prelude.js").replace("%MAC%", directory);
    put("package.json", '{"type":"module"}');
    put("cli.js", prelude + Deno.readTextFileSync(join(ROOT, "dist", "cli.js")));
    put("ps", own("ps"));
    put(
      "sysctl",
      '#!/bin/sh\n[ "$*" = "-n kern.bootsessionuuid" ] && exec /bin/cat "${0%/*}/boot"\n',
    );
    const set = (state) => Object.entries(state).forEach(([name, value]) => put(name, value));
    set({ hostname: "laptop.local", boot: "BOOT-1", sandbox: "" });

    const deno = [Deno.execPath(), "run", "-A", "-q", "--no-lock", "--no-config"];
    const program = [...deno, "--node-modules-dir=manual", join(directory, "cli.js")];
    await body(fleet, {
      set,
      ok: (args, options) => fleet.ok(args, { ...options, program }),
      start: (args, options) => fleet.start(args, { ...options, program }),
      fails: (args, status, code) => fleet.fails(args, status, code, { program }),
      script(text) {
        put("script.js", prelude + text);
        const map = `--import-map=${ROOT}/offline/import_map.json`;
        return fleet.ok([], { program: [...deno, map, join(directory, "script.js")] });
      },
    });
  }, { ignore: ignore || Deno.build.os !== "linux" || !findProgram("ps", PATH, "/") });
}
