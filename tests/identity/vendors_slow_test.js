// Identity as the real agent CLIs give it to their tool calls, in sessions started by hand.
import { assert, assertEquals, assertMatch } from "@std/assert";
import { inheritable } from "../../lib/identity/inheritance.ts";
import { isRunning } from "../../lib/process/table.ts";
import { fleetTest, ROOT, until } from "../support/fleet.js";
import { agentHome, MockModel, PROGRAMS } from "../support/models/mod.ts";

const CODEX = [PROGRAMS.codex, "exec", "--json", "--skip-git-repo-check"];
const SESSIONS = [
  {
    name: "Claude Code",
    host: "claude-code",
    program: () => [
      PROGRAMS.claude,
      "-p",
      "--output-format=stream-json",
      "--verbose",
      "--allowedTools=Bash",
    ],
    idField: "session_id",
  },
  {
    name: "Codex",
    host: "codex",
    program: () => [...CODEX, "--sandbox", "danger-full-access", "-"],
    idField: "thread_id",
  },
  {
    name: "Codex's sandbox",
    host: "codex",
    program: ({ home }) => [...CODEX, "--sandbox", "workspace-write", "--add-dir", home, "-"],
    idField: "thread_id",
    hidesProcesses: Deno.build.os === "linux",
  },
  {
    name: "Gemini CLI",
    host: "gemini-cli",
    program: () => [
      PROGRAMS.gemini,
      "--skip-trust",
      "-o",
      "stream-json",
      "--allowed-tools",
      "run_shell_command",
    ],
  },
];

for (const { name, host, program, idField, hidesProcesses = false } of SESSIONS) {
  fleetTest(`the tool calls of one session in ${name} are one caller`, async (fleet) => {
    await fleet.spawn("a", "cat");
    await fleet.ok(["claims", "acquire", "mine"]);
    await using model = new MockModel();
    const env = agentHome(`${fleet.root}/home`, model.url, { trusted: [fleet.dir] });
    // Headless, Gemini CLI allows no redirection in the command line itself.
    const call = (script) => ({
      shell: `sh ${
        fleet.write(`${crypto.randomUUID()}.sh`, `PATH="${ROOT}/bin:$PATH"; ${script}`)
      }`,
    });
    const printed = (file) => fleet.read(file).trim().split("\n").map((line) => JSON.parse(line));
    const paths = async () =>
      (await fleet.ok(["claims", "list"])).map(({ path }) => path.split("/").pop());
    let between;
    model.script(
      call(
        "env >env; rouse whoami >first; rouse claims acquire src docs; rouse claims acquire mine >taken",
      ),
      async () => {
        between = await paths();
        return call("sh -c 'rouse whoami; rouse claims release src' >second");
      },
      call("rouse enqueue cli/a yes --verified >refusal; rouse enqueue cli/a plain"),
      { say: "Done." },
    );
    const run = await fleet.run([], { program: program(fleet), env, input: "Go.", parse: false });
    assertEquals(run.code, 0, run.stdout + run.stderr);
    assert(fleet.read("first"), model.requests[1]?.toolResult);

    const [first] = printed("first");
    const [second, released] = printed("second");
    const sessionId = idField ? JSON.parse(run.stdout.split("\n")[0])[idField] : null;
    assertEquals([first.agent_session.host, first.agent_session.session_id], [host, sessionId]);
    assertEquals(first.source, sessionId ? "session" : "fingerprint");
    assertMatch(first.agent_instance_hierarchy, new RegExp(`^cli/${host}-[0-9a-f]{8}$`));
    assertEquals([second.id, second.agent_instance_hierarchy], [
      first.id,
      first.agent_instance_hierarchy,
    ]);

    // Of the variables with a vendor's name, a woken agent keeps those that the person had set.
    const inShell = Object.fromEntries(fleet.read("env").split("\n").map((it) => it.split("=")));
    const vendors = (env) =>
      Object.keys(env).filter((name) => /^(CLAUDE|CODEX|GEMINI|AI_AGENT)/.test(name)).sort();
    // Gemini CLI turns --skip-trust into this setting.
    delete inShell.GEMINI_CLI_TRUST_WORKSPACE;
    assertEquals(vendors(inheritable(inShell)), vendors(env).filter((name) => name in inShell));

    assertEquals(printed("refusal")[0].code, "person_required");
    assertEquals((await fleet.mail("a")).map(({ text, from, locator }) => [text, from, locator]), [
      ["plain", first.agent_instance_hierarchy, `agent-session:${host}:${sessionId ?? "unknown"}`],
    ]);

    assertEquals(printed("taken")[0].code, "claim_conflict");
    assertEquals([between, released.type], [["mine", "src", "docs"], "ClaimReleased"]);
    if (hidesProcesses) return assertEquals(await paths(), ["mine", "docs"]);
    assertEquals(second.evidence, first.evidence);
    await until(() => !isRunning(first.evidence));
    assertEquals(await paths(), ["mine"]);
  });
}
