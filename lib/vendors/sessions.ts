// Who a hook or the MCP server acts for. A host tells them less than it tells its shell.
import * as z from "zod/mini";
import { option } from "../../schemas/requests.ts";
import { certainSession } from "../identity/session.ts";
import { type Env, variable } from "../util/environment.ts";

/** The programs whose sessions can be connected. */
export const VENDORS = ["claude", "codex", "gemini"] as const;
/** A program whose sessions can be connected. */
export type Vendor = typeof VENDORS[number];

/** Not `--as`, since the same settings also reach an agent's turns, which must keep their address. */
export const MAILBOX = option(
  z.string(),
  "ADDRESS",
  "Act as this address, unless ROUSE_AGENT gives one.",
);

/** A session, and the process that runs it if the environment does not name that. */
export interface HostSession {
  host: Vendor;
  id: string;
  pid?: number;
}

const MARKERS: Record<Vendor, (session: HostSession) => Env> = {
  claude: ({ id, pid }) => ({ CLAUDE_CODE_SESSION_ID: id, ...(pid && { CLAUDE_PID: `${pid}` }) }),
  codex: ({ id }) => ({ CODEX_SESSION_ID: id }),
  // Its shell is told no id, so one here would give the session a second address.
  gemini: () => ({ GEMINI_CLI: "1" }),
};

/** The environment in which the caller is what it is in the host's shell, and never a person. */
export function sessionEnvironment(
  env: Env,
  mailbox: string | null | undefined,
  session?: HostSession,
): Env {
  const marked = { ...env, ...session && MARKERS[session.host](session) };
  if (certainSession(marked) === null) marked.AI_AGENT = "mcp";
  if (mailbox && !variable(env, "ROUSE_AGENT")) marked.ROUSE_AGENT = mailbox;
  return marked;
}
