// The variables of the programs that host an agent session: which they set, and which people set.
import type { AgentSession } from "../../schemas/identity.ts";

/** One host's variables. */
export interface VendorVariables {
  host: AgentSession["host"];
  /** All names that are the host's, settings included. */
  prefix: RegExp;
  /** Those that it sets in its tools' shells. A test reads them off the pinned CLIs. */
  sets: RegExp;
  /** Those that hold the session's id, best first. */
  ids: string[];
}

/** Matches `prefix` followed by `patterns`, in which white space stands for "|". */
const anyOf = (prefix: string, patterns: string): RegExp =>
  new RegExp(`^${prefix}(${patterns.trim().split(/\s+/).join("|")})$`);

/** In the order in which they are tried. */
export const VENDOR_VARIABLES: VendorVariables[] = [
  {
    host: "claude-code",
    prefix: /^(CLAUDECODE$|CLAUDE_CODE_)/,
    sets: anyOf(
      "CLAUDE",
      `CODE _CODE_(SESSION_ID REMOTE_SESSION_ID BRIDGE_SESSION_ID REMOTE CHILD_SESSION ENTRYPOINT
       CHILD_NOTES_DIR EXECPATH MESSAGING_SOCKET MESSAGING_TOKEN SESSION_ATTENDED
       LAUNCHED_BY_SESSION_IDS PERSONS_COREDUMP_FILTER STARTER_READS_FOLDER_SETTINGS)`,
    ),
    ids: ["CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_REMOTE_SESSION_ID"],
  },
  {
    host: "codex",
    prefix: /^CODEX_/,
    sets: anyOf(
      "CODEX_",
      `(SESSION|THREAD|TOOL_CALL)_ID CI VERSION SANDBOX SANDBOX_NETWORK_DISABLED MANAGED_BY_.+
       MANAGED_PACKAGE_ROOT APPLY_PATCH_PRESERVE_LINE_ENDINGS`,
    ),
    ids: ["CODEX_SESSION_ID", "CODEX_THREAD_ID"],
  },
  // No test can run Cursor, so all of its prefix counts.
  {
    host: "cursor",
    prefix: /^CURSOR_/,
    sets: /^CURSOR_/,
    ids: ["CURSOR_SESSION_ID", "CURSOR_TRACE_ID"],
  },
  { host: "gemini-cli", prefix: /^GEMINI_CLI$/, sets: /^GEMINI_CLI$/, ids: [] },
  { host: "ai-agent", prefix: /^AI_AGENT$/, sets: /^AI_AGENT$/, ids: [] },
];

/** The settings that the vendors document, and what their editor extensions give a terminal. */
export const SETTINGS: RegExp[] = [
  anyOf(
    "CLAUDE_CODE_",
    `(USE|SKIP|ENABLE|DISABLE|EXPERIMENTAL|MAX|OTEL|FORCE|HIDE|AUTO|DEBUG|EXTRA|GLOB|IDE)_.+
     (ARTIFACT|MCP|PLUGIN|RESUME|SUBAGENT|SYNC)_.+ .+_(MS|SECONDS|MINUTES) SSE_PORT
     OAUTH_(TOKEN|REFRESH_TOKEN|SCOPES) CLIENT_(CERT|KEY|KEY_PASSPHRASE) CERT_STORE
     ACCESSIBILITY ADDITIONAL_DIRECTORIES_CLAUDE_MD ALT_SCREEN_FULL_REPAINT ALWAYS_ENABLE_EFFORT
     ATTRIBUTION_HEADER BS_AS_CTRL_BACKSPACE EFFORT_LEVEL ENHANCED_TELEMETRY_BETA
     EXIT_AFTER_STOP_DELAY FILE_READ_MAX_OUTPUT_TOKENS FORK_SUBAGENT FORWARD_SUBAGENT_TEXT
     GIT_BASH_PATH NATIVE_CURSOR NEW_INIT NO_FLICKER OPUS_.+_OVERRIDE PACKAGE_MANAGER_AUTO_UPDATE
     PERFORCE_MODE POWERSHELL_RESPECT_EXECUTION_POLICY PROCESS_WRAPPER PROJECT_DIR_NAME
     PROPAGATE_TRACEPARENT PROVIDER_MANAGED_BY_HOST PROXY_RESOLVES_HOSTS RETRY_WATCHDOG SAFE_MODE
     SCRIPT_CAPS SCROLL_SPEED SHELL SHELL_PREFIX SIMPLE SIMPLE_SYSTEM_PROMPT STOP_HOOK_BLOCK_CAP
     SUBPROCESS_ENV_SCRUB SYNTAX_HIGHLIGHT TASK_LIST_ID TMPDIR TMUX_TRUECOLOR TOOL_MEMORY_LIMIT`,
  ),
  anyOf(
    "CODEX_",
    "HOME SQLITE_HOME INSTALL_DIR NON_INTERACTIVE API_KEY ACCESS_TOKEN CA_CERTIFICATE",
  ),
  anyOf("CURSOR_", "API_KEY CONFIG_DIR"),
];
