import { join } from "@std/path";
import { ifPresent } from "../../lib/util/files.ts";
import { ROOT } from "./fleet.js";

/**
 * Runs a shell script under a stand-in for an agent's CLI: a program called "my host", which is
 * `find` under another name. All that the script prints must fit the schema of `command`.
 */
export function underHost(fleet, command, script, env = {}) {
  const host = join(fleet.root, "my host");
  if (!ifPresent(() => Deno.lstatSync(host))) Deno.symlinkSync("/usr/bin/find", host);
  return fleet.start(command, {
    program: ["sh", "-c", 'exec "$0" . -maxdepth 0 -exec sh -c "$1" ";"', host, script],
    env: { PATH: `${ROOT}/bin:${fleet.env.PATH}`, ...env },
  });
}
