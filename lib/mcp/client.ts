// Who is at the other end of `rouse mcp`.
import { join } from "@std/path";
import type { Permissions } from "../../schemas/definition.ts";
import type { Parsed } from "../../schemas/requests.ts";
import type { Context, Surroundings } from "../delivery/context.ts";
import { resolveCaller } from "../identity/caller.ts";
import { fetchEnvironment } from "../process/env_socket.ts";
import { type Env, variable } from "../util/environment.ts";
import { attempt } from "../util/files.ts";
import { type HostSession, sessionEnvironment } from "../vendors/sessions.ts";
import { CodexScripts } from "./codex_scripts.ts";
import type { SERVER } from "./options.ts";

/** The maker of one call. */
export interface Client {
  surroundings: Surroundings;
  /** The `--as` that the server was started with. */
  as: string | undefined;
  /** What it may do, unless it is an agent, whose definition says so. */
  permissions: Permissions;
  /** If set, a result after this `performance.now()` may never reach the model. */
  listensUntil?: number;
}

/** Tells the maker of a call. */
export type ClientOf = (
  request: { _meta?: Record<string, unknown>; signal: AbortSignal },
) => Client;

/** What Codex sends with each call. It gives its servers no variables of its own. */
interface CodexTurn {
  session_id?: unknown;
  sandbox_mode?: unknown;
}

/** The server outlives `/clear` and `/resume`, after which its variable names the wrong session. */
function claudeSession(env: Env): HostSession | undefined {
  if (!env.CLAUDE_CODE_SESSION_ID) return undefined;
  const directory = variable(env, "CLAUDE_CONFIG_DIR") ?? join(env.HOME ?? "/", ".claude");
  const path = join(directory, "sessions", `${Deno.ppid}.json`);
  const id = attempt(() => JSON.parse(Deno.readTextFileSync(path)).sessionId);
  return typeof id === "string" ? { host: "claude", id, pid: Deno.ppid } : undefined;
}

/** Checks how the server is set up, and returns what tells the maker of each call. */
export async function meetClient(
  { env: own, cwd, now, self, serveTools }: Context,
  { mailbox, permissions, env_socket, as }: Parsed<typeof SERVER> & { as?: string | null },
): Promise<ClientOf> {
  // Gemini CLI passes a variable that its settings name, but that is not set, as an empty one.
  const isSet = ([name, value]: [string, string]): boolean =>
    value !== "" || !own.GEMINI_CLI || name.startsWith("ROUSE_WAS_");
  const env = {
    ...Object.fromEntries(Object.entries(own).filter(isSet)),
    ...env_socket && await fetchEnvironment(env_socket),
  };
  await resolveCaller(sessionEnvironment(env, mailbox));
  const scripts = new CodexScripts();
  return ({ _meta, signal }) => {
    const { session_id: id, sandbox_mode }: CodexTurn = Object(_meta?.["x-codex-turn-metadata"]);
    const session = typeof id === "string" ? { host: "codex" as const, id } : claudeSession(env);
    return {
      surroundings: {
        env: sessionEnvironment(env, mailbox, session),
        cwd,
        now,
        self,
        serveTools,
        signal,
      },
      as: as ?? undefined,
      permissions: sandbox_mode === "read-only" ? "read-only" : permissions ?? "edit",
      listensUntil: scripts.yieldTime(_meta),
    };
  };
}
