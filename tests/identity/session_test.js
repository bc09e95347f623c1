import { assert, assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import {
  detectAgentSession,
  isSessionVariable,
  locatorOf,
  requirePerson,
} from "../../lib/identity/session.ts";
import { RouseError } from "../../schemas/error.ts";

Deno.test("each host is detected by its markers, and gives its session id", () => {
  for (
    const [env, marker, locator] of [
      [{ CLAUDECODE: "1" }, "CLAUDECODE", "claude-code:unknown"],
      [{ CLAUDE_CODE_NOVEL: "1" }, "CLAUDE_CODE_NOVEL", "claude-code:unknown"],
      [{ CLAUDE_CODE_NOVEL: "1", CODEX_THREAD_ID: "t" }, "CODEX_THREAD_ID", "codex:t"],
      [{ CLAUDE_CODE_SESSION_ID: "a", CLAUDECODE: "1" }, "CLAUDECODE", "claude-code:a"],
      [
        { CLAUDE_CODE_SESSION_ID: "a", CLAUDE_CODE_REMOTE_SESSION_ID: "b" },
        "CLAUDE_CODE_REMOTE_SESSION_ID",
        "claude-code:a",
      ],
      [
        { CLAUDE_CODE_SESSION_ID: "", CLAUDE_CODE_REMOTE_SESSION_ID: "b" },
        "CLAUDE_CODE_REMOTE_SESSION_ID",
        "claude-code:b",
      ],
      [{ CODEX_THREAD_ID: "t", CODEX_SESSION_ID: "s" }, "CODEX_SESSION_ID", "codex:s"],
      [{ CODEX_THREAD_ID: "t", CODEX_SESSION_ID: "é/ :" }, "CODEX_SESSION_ID", "codex:t"],
      [{ CODEX_VERSION: "1", CODEX_CI: "0" }, "CODEX_CI", "codex:unknown"],
      [{ CURSOR_TRACE_ID: "t" }, "CURSOR_TRACE_ID", "cursor:t"],
      [{ CURSOR_TRACE_ID: "t", CURSOR_SESSION_ID: "s" }, "CURSOR_SESSION_ID", "cursor:s"],
      [{ GEMINI_CLI: "1" }, "GEMINI_CLI", "gemini-cli:unknown"],
      [{ AI_AGENT: "rouse" }, "AI_AGENT", "ai-agent:unknown"],
      [{ CODEX_THREAD_ID: "a b;\nc:d_E.f-1" }, "CODEX_THREAD_ID", "codex:abcd_E.f-1"],
      [{ CODEX_THREAD_ID: " x".repeat(70) }, "CODEX_THREAD_ID", `codex:${"x".repeat(64)}`],
    ]
  ) {
    const session = detectAgentSession(env);
    assertEquals([session.marker, locatorOf(session)], [marker, `agent-session:${locator}`]);
  }
});

Deno.test("hosts are tried in a fixed order, whatever the order of the environment", () => {
  const env = { AI_AGENT: "1", GEMINI_CLI: "1", CURSOR_A: "1", CODEX_CI: "1", CLAUDECODE: "1" };
  const hosts = [];
  for (let session; (session = detectAgentSession(env)); delete env[session.marker]) {
    hosts.push(session.host);
  }
  assertEquals(hosts, ["claude-code", "codex", "cursor", "gemini-cli", "ai-agent"]);
});

Deno.test("a session lists its host's markers, sorted, without blanks and settings", () => {
  const env = { CODEX_Z: "1", CODEX_HOME: "/x", CODEX_B: " ", CODEX_A: "1" };
  assertEquals(detectAgentSession(env), {
    host: "codex",
    marker: "CODEX_A",
    markers: ["CODEX_A", "CODEX_Z"],
    session_id: null,
  });
  assertEquals(detectAgentSession({ CLAUDECODE: "", CODEX_CI: " \t", AI_AGENT: "\n" }), null);
});

Deno.test("a person's own settings and look-alike names are not markers", () => {
  const claude = `USE_BEDROCK USE_VERTEX USE_FOUNDRY SKIP_BEDROCK_AUTH SKIP_VERTEX_AUTH
    MAX_OUTPUT_TOKENS MAX_RETRIES DISABLE_NONESSENTIAL_TRAFFIC ENABLE_TELEMETRY
    ENHANCED_TELEMETRY_BETA OAUTH_TOKEN CLIENT_CERT CLIENT_KEY CLIENT_KEY_PASSPHRASE GIT_BASH_PATH
    SKIP_FOUNDRY_AUTH API_KEY_HELPER_TTL_MS SUBAGENT_MODEL EFFORT_LEVEL NO_FLICKER SHELL TMPDIR
    SSE_PORT ATTRIBUTION_HEADER AUTO_COMPACT_WINDOW AUTO_CONNECT_IDE IDE_HOST_OVERRIDE EXTRA_BODY
    PLUGIN_SEED_DIR SCROLL_SPEED SESSIONEND_HOOKS_TIMEOUT_MS TASK_LIST_ID FORCE_SESSION_PERSISTENCE`;
  const others = `CODEX_HOME CODEX_API_KEY CODEX_ACCESS_TOKEN CODEX_CA_CERTIFICATE CODEX_SQLITE_HOME
    CURSOR_API_KEY GEMINI_CLI_HOME GEMINI_API_KEY CLAUDE_CONFIG_DIR CLAUDECODE_X MY_CODEX_ID CODEX
    XCURSOR_SIZE AI_AGENTS claudecode ROUSE_AGENT AGENT_ID`;
  const names = [
    ...claude.split(/\s+/).map((name) => `CLAUDE_CODE_${name}`),
    ...others.split(/\s+/),
  ];
  assertEquals(names.filter(isSessionVariable), []);
  assertEquals(detectAgentSession(Object.fromEntries(names.map((name) => [name, "1"]))), null);
});

Deno.test("what a host sets for one session is a marker, even if it resembles a setting", () => {
  const names = `CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_MESSAGING_TOKEN
    CLAUDE_CODE_BRIDGE_SESSION_ID CODEX_SANDBOX CURSOR_AGENT`.split(/\s+/);
  assertEquals(names.filter(isSessionVariable), names);
});

Deno.test("a refusal names its cause and five markers, and shows no way around it", () => {
  requirePerson(null, "sign");
  const refuse = (letters) => {
    const env = Object.fromEntries([...letters].map((letter) => [`CODEX_${letter}`, "secret"]));
    return assertThrows(() => requirePerson(detectAgentSession(env), "sign"), RouseError);
  };
  const { message, code, status } = refuse("GFEDCBA");
  assertEquals([code, status], ["person_required", 3]);
  assertStringIncludes(message, "Only a person may sign, and CODEX_A shows");
  assertStringIncludes(
    message,
    "of codex (markers: CODEX_A, CODEX_B, CODEX_C, CODEX_D, CODEX_E and 2 more)",
  );
  assertStringIncludes(message, "stop and ask a person");
  assert(!/unset|env -|export|secret|`/.test(message), message);
  assertStringIncludes(refuse("ABCDE").message, "CODEX_E).");

  const [, section, page] = /see "(.+)" in (\S+)\.$/.exec(message);
  const docs = Deno.readTextFileSync(new URL(`../../${page}`, import.meta.url));
  assertStringIncludes(docs, `## ${section}\n`);
});
