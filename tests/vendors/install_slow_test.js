// Sessions that a user starts by hand, in the real CLIs, after `rouse install`.
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { ROUSE } from "../support/fleet.js";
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

  modelTest(`with no name, a ${host} session has one address throughout`, async (fleet, model) => {
    await install(fleet, host);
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
  });
}

modelTest("after /clear, Claude Code's tools have its new address", async (fleet, model) => {
  await fleet.ok(["install", "claude"]);
  const whoami = [{ tool: "rouse/whoami", input: {} }, { shell: `'${ROUSE}' whoami` }];
  model.script(...whoami, { say: "one" }, ...whoami, { say: "two" });
  const input = ["Before", "/clear", "After"]
    .map((content) => `${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`);
  const streams = "--verbose --input-format=stream-json --output-format=stream-json";
  await sh(fleet, fleet.dir, `${SESSIONS.claude} ${streams} <${fleet.write("in", input.join(""))}`);
  const [a, b, c, d] = model.requests.flatMap(({ toolResult }) =>
    toolResult?.match(/cli\/claude-code-\w+/) ?? []
  );
  assertEquals([a === b, b === c, c === d], [true, false, true], [a, b, c, d].join());
});
