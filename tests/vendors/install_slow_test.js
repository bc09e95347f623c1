// Sessions that a user starts by hand, in the real CLIs, after `rouse install`.
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { awaitFile, ROUSE } from "../support/fleet.js";
import { sh } from "../support/git.js";
import { ask, modelTest, spawnModel } from "../support/model_fleet.js";

// With what a person would otherwise approve in a dialog.
const SESSIONS = {
  claude: "claude --print --allowedTools=mcp__rouse,Bash",
  codex: "codex exec --skip-git-repo-check --dangerously-bypass-hook-trust",
  gemini: "gemini --skip-trust --yolo --prompt",
};

async function install(fleet, host, ...flags) {
  await fleet.ok(["install", host, ...flags]);
  // With no time spent on typing a prompt, Codex could ask the model before the server is up.
  const more = 'default_tools_approval_mode = "approve"\nrequired = true';
  if (host === "codex") await sh(fleet, fleet.dir, `echo '${more}' >>~/.codex/config.toml`);
}

for (const [host, session] of Object.entries(SESSIONS)) {
  modelTest(`replies show up in ${host}, today and tomorrow`, async (fleet, model) => {
    await fleet.spawn("me/echo", 'echo "pong $ANTHROPIC_API_KEY"');
    await install(fleet, host, "--as", "me");
    model.script(
      { tool: "rouse/message", input: { to: "echo", text: "ping" } },
      { tool: "rouse/wait", input: {} },
      { say: "Good night." },
    );
    await sh(fleet, fleet.dir, `${session} Delegate`);
    assertStringIncludes(model.requests[2].transcript, `pong ${fleet.env.ANTHROPIC_API_KEY}`);

    await fleet.ok(["send", "me", "Written overnight"]);
    await sh(fleet, fleet.dir, `${session} Morning`);
    assertStringIncludes(model.requests[3].transcript, "Written overnight");

    // The same settings reach an agent's turns, where they must change nothing.
    await fleet.ok(["send", "me", "For the session alone"]);
    await spawnModel(fleet, "agent", host);
    model.script({ tool: "rouse/whoami", input: {} });
    await ask(fleet, "agent", "Who are you?");
    assertStringIncludes(model.requests[5].toolResult, '"cli/agent"');
    await fleet.ok(["install", host, "--remove"]);
    await sh(fleet, fleet.dir, `${session} Alone`);
    assert(!model.requests[6].tools.some((name) => name.includes("rouse")));
    assert(!model.requests.some(({ transcript }) => transcript.includes("session alone")));
  });

  modelTest(
    `with no name, a ${host} session has one address, and outlasts an upgrade`,
    async (fleet, model) => {
      await sh(fleet, fleet.dir, `mkdir -p 26.3.0/bin; ln -s '${ROUSE}' 26.3.0/bin`);
      fleet.env.PATH = `${fleet.path("26.3.0/bin")}:${fleet.env.PATH}`;
      await install(fleet, host);
      await sh(fleet, fleet.dir, "mv 26.3.0 26.3.1");
      fleet.env.PATH = fleet.env.PATH.replace("26.3.0", "26.3.1");
      const addressIn = (text) => text.match(/cli\/[\w-]+/)[0];
      model.script(
        { tool: "rouse/message", input: { to: "cli", text: "hello" } },
        async () => {
          const [{ from }] = await fleet.ok(["inbox"]);
          await fleet.ok(["send", from, `Dear ${from}`]);
          return { shell: `'${ROUSE}' whoami --jq .agent_instance_hierarchy` };
        },
      );
      await sh(fleet, fleet.dir, `${session} Hello`);
      const { toolResult, transcript } = model.requests[2];
      assertMatch(addressIn(toolResult), new RegExp(`^cli/${host}[a-z-]*-\\w{8}$`));
      assertStringIncludes(transcript, `Dear ${addressIn(toolResult)}`);
    },
  );
}

/** Runs one Claude Code process over these prompts. Returns the id of its last session. */
async function converse(fleet, prompts, flags = "") {
  const input = prompts
    .map((content) => `${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`);
  const streams = "--verbose --input-format=stream-json --output-format=stream-json";
  const command = `${SESSIONS.claude} ${streams} ${flags} <${fleet.write("in", input.join(""))}`;
  return JSON.parse((await sh(fleet, fleet.dir, command)).split("\n").at(-1)).session_id;
}

/** The first address of a session, or below one, in the tool results of these requests. */
const addressesIn = (model, requests) =>
  requests.map((n) => model.requests[n].toolResult.match(/cli\/claude-code-[\w/]+/)?.[0]);

modelTest("Claude Code keeps its agents and their replies after /clear", async (fleet, model) => {
  await fleet.ok(["install", "claude"]);
  const list = [{ tool: "rouse/list", input: {} }, { shell: `'${ROUSE}' list` }];
  const reply = `${awaitFile("cleared")}; echo Late reply`;
  model.script(
    { shell: `'${ROUSE}' spawn w go --notify -- sh -c '${reply}'` },
    { say: "Spawned." },
    ...list,
    { shell: `touch cleared; '${ROUSE}' wait w >/dev/null` },
    { say: "Read." },
  );
  const last = await converse(fleet, ["Before", "/clear", "After", "/clear", "Hello"]);
  assertStringIncludes(model.requests[5].transcript, "Late reply");
  assert(!model.requests[5].transcript.includes("Spawned."));

  // The session that /clear began has those agents tomorrow too, and a new one has none.
  model.script(...list, { say: "Resumed." }, { shell: `'${ROUSE}' whoami` });
  await converse(fleet, ["Again"], `--resume ${last}`);
  await converse(fleet, ["Another"]);
  const [worker, stranger, ...listed] = addressesIn(model, [1, 11, 3, 4, 8, 9]);
  assertEquals(listed, Array(4).fill(worker));
  assert(!worker.startsWith(stranger), stranger);
});

modelTest(
  "with no hooks, Claude Code's shell keeps its address after /clear",
  async (fleet, model) => {
    const whoami = [{ shell: `'${ROUSE}' whoami` }, { say: "Done." }];
    model.script(...whoami, ...whoami);
    await converse(fleet, ["Before", "/clear", "After"]);
    const [before, after] = addressesIn(model, [1, 3]);
    assertMatch(before, /^cli\/claude-code-\w{8}$/);
    assertEquals(after, before);
  },
);

modelTest(
  "a Claude Code that another one starts has an address of its own",
  async (fleet, model) => {
    const mcpServers = { rouse: { command: ROUSE, args: ["mcp"], alwaysLoad: true } };
    const config = fleet.write("mcp.json", JSON.stringify({ mcpServers }));
    model.script(
      { shell: `'${ROUSE}' whoami; echo Go | ${SESSIONS.claude} --mcp-config=${config}` },
      { tool: "rouse/whoami", input: {} },
    );
    await converse(fleet, ["Go"]);
    const [inner, outer] = addressesIn(model, [2, 3]);
    assert(inner && outer && inner !== outer, `${inner} ${outer}`);
  },
);
