import { refused } from "../../schemas/error.ts";
import type { AgentSession } from "../../schemas/identity.ts";
import { type Env, variable } from "../util/environment.ts";

export type { AgentSession };

/** The programs that host an agent session, in the order in which they are tried. */
const VENDORS: { host: AgentSession["host"]; marks: RegExp; ids: string[] }[] = [
  {
    host: "claude-code",
    marks: /^(CLAUDECODE$|CLAUDE_CODE_)/,
    ids: ["CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_REMOTE_SESSION_ID"],
  },
  { host: "codex", marks: /^CODEX_/, ids: ["CODEX_SESSION_ID", "CODEX_THREAD_ID"] },
  { host: "cursor", marks: /^CURSOR_/, ids: ["CURSOR_SESSION_ID", "CURSOR_TRACE_ID"] },
  { host: "gemini-cli", marks: /^GEMINI_CLI$/, ids: [] },
  { host: "ai-agent", marks: /^AI_AGENT$/, ids: [] },
];

/** What people put in their own profiles, and merely shares a prefix with the markers. */
const SETTINGS = [
  /^CLAUDE_CODE_(USE|SKIP|ENABLE|DISABLE|EXPERIMENTAL|MAX|OTEL)_/,
  /^CLAUDE_CODE_(OAUTH_TOKEN|CLIENT_CERT|CLIENT_KEY|CLIENT_KEY_PASSPHRASE|API_KEY_HELPER_TTL_MS)$/,
  /^CLAUDE_CODE_(SHELL|SHELL_PREFIX|GIT_BASH_PATH|TMPDIR|SUBPROCESS_ENV_SCRUB|PROXY_RESOLVES_HOSTS)$/,
  /^CLAUDE_CODE_(SUBAGENT_MODEL|EFFORT_LEVEL|FILE_READ_MAX_OUTPUT_TOKENS|ENHANCED_TELEMETRY_BETA)$/,
  /^CLAUDE_CODE_(NO_FLICKER|HIDE_ACCOUNT_INFO|IDE_SKIP_AUTO_INSTALL|ADDITIONAL_DIRECTORIES_CLAUDE_MD)$/,
  /^CODEX_(HOME|SQLITE_HOME|INSTALL_DIR|NON_INTERACTIVE|API_KEY|ACCESS_TOKEN|CA_CERTIFICATE)$/,
  /^CURSOR_API_KEY$/,
];

const MARKERS_SHOWN = 5;

/** Whether a variable of this name shows that a process runs inside an agent session. */
export function isSessionVariable(name: string): boolean {
  return VENDORS.some(({ marks }) => marks.test(name)) &&
    !SETTINGS.some((setting) => setting.test(name));
}

/**
 * The agent session that `env` belongs to, or null if it is a person's.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 *
 * assertEquals(detectAgentSession({ CODEX_THREAD_ID: "t1" })?.session_id, "t1");
 * assertEquals(detectAgentSession({ CODEX_HOME: "/home/me/.codex" }), null);
 * ```
 */
export function detectAgentSession(env: Env): AgentSession | null {
  const present = Object.keys(env).filter((name) => isSessionVariable(name) && variable(env, name));
  for (const { host, marks, ids } of VENDORS) {
    const markers = present.filter((name) => marks.test(name)).sort();
    if (markers[0] === undefined) continue;
    const id = ids.map((name) => env[name]?.replace(/[^\w.-]/g, "").slice(0, 64)).find(Boolean);
    return { host, marker: markers[0], markers, session_id: id ?? null };
  }
  return null;
}

/** The stamp on every message that `session` sends: `agent-session:<host>:<id or unknown>`. */
export function locatorOf(session: AgentSession): string {
  return `agent-session:${session.host}:${session.session_id ?? "unknown"}`;
}

/**
 * Refuses `action`, a phrase such as "send a verified message", inside an agent session. The
 * refusal is read by a model, so it must never hint at a way around it.
 */
export function requirePerson(session: AgentSession | null, action: string): void {
  if (session === null) return;
  const { host, marker, markers } = session;
  const more = markers.length - MARKERS_SHOWN;
  const listed = markers.slice(0, MARKERS_SHOWN).join(", ") + (more > 0 ? ` and ${more} more` : "");
  throw refused(
    "person_required",
    `Only a person may ${action}, and ${marker} shows that this is an agent session of ${host} ` +
      `(markers: ${listed}). If you are an agent, stop and ask a person. If you are a person ` +
      `whose terminal sets these variables, see "When your terminal looks like an agent" in ` +
      `docs/identity.md.`,
  );
}
