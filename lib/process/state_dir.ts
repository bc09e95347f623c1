import { isAbsolute, join, resolve } from "@std/path";
import { RouseError } from "../../schemas/error.ts";
import { type Env, variable } from "../util/environment.ts";

/** Where the state directory is on a platform, or null if the environment names no home at all. */
export function findStateDir(env: Env, os: string = Deno.build.os): string | null {
  const own = variable(env, "ROUSE_HOME");
  if (os === "windows") {
    const home = variable(env, "USERPROFILE") ?? variable(env, "HOME");
    const local = variable(env, "LOCALAPPDATA") ?? (home && `${home}\\AppData\\Local`);
    return own ?? (local ? `${local.replace(/\\+$/, "")}\\rouse` : null);
  }
  if (own) return resolve(own);
  const state = variable(env, "XDG_STATE_HOME");
  if (state && isAbsolute(state)) return join(state, "rouse");
  const home = variable(env, "HOME");
  return home ? resolve(home, ".local/state/rouse") : null;
}

/** The state directory, for commands that cannot do without one. */
export function requireStateDir(env: Env): string {
  const home = findStateDir(env);
  if (home?.includes(":") && Deno.build.os !== "windows") {
    throw new RouseError(
      "bad_state_dir",
      `Cannot use ${home} as the state directory: a part of it goes on agents' PATH, where ":" ` +
        "separates entries. Set ROUSE_HOME to a path without one.",
    );
  }
  if (home) return home;
  throw new RouseError(
    "no_state_dir",
    "Cannot keep mail: no home directory is set. Set ROUSE_HOME to a directory for rouse's state.",
  );
}
