import { assert, assertEquals, assertMatch } from "@std/assert";
import { join } from "@std/path";
import { until } from "../support/fleet.js";
import { repository, sh } from "../support/git.js";
import { ask, logged, modelTest, outcomes, spawnModel } from "../support/model_fleet.js";
import { modelSuite } from "../support/model_suite.js";

modelSuite("claude");

modelTest("claude: a subscription's limit waits until it resets", async (fleet, model) => {
  const reset = Math.floor(Date.now() / 1000) + 5000;
  const headers = {
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-reset": String(reset),
    "anthropic-ratelimit-unified-representative-claim": "five_hour",
  };
  model.respond = () => ({ status: 429, headers });
  await spawnModel(fleet, "a", "claude", [
    "--unset-env",
    "ANTHROPIC_API_KEY",
    "--env",
    "CLAUDE_CODE_OAUTH_TOKEN=dummy",
  ]);
  await fleet.ok(["send", "a", "go"]);
  const waiting = await until(async () => (await fleet.agent("a")).waiting);
  assertEquals([waiting.reason, Date.parse(waiting.until)], ["rate_limit", reset * 1000]);
});

modelTest("claude: its own three minutes of retries are cut short", async (fleet, model) => {
  await spawnModel(fleet, "a", "claude", ["--unset-env", "CLAUDE_CODE_MAX_RETRIES"]);
  model.respond = () => ({ status: 401 });
  await fleet.fails(["send", "a", "go", "--wait"], 1, "agent_halted");
  assert(model.requests.length <= 4, `${model.requests.length} requests`);

  model.respond = () => ({ status: 429, headers: { "retry-after": "50" } });
  const before = Date.now();
  await fleet.ok(["resume", "a"]);
  const waiting = await until(async () => (await fleet.agent("a")).waiting);
  assertEquals(waiting.reason, "rate_limit");
  assert(Date.parse(waiting.until) >= before + 50_000);
});

modelTest(
  "claude: an id that no good turn used is replaced if it is gone",
  async (fleet, model) => {
    await spawnModel(fleet, "a", "claude");
    model.script({ status: 401 });
    await fleet.fails(["send", "a", "go", "--wait"], 1, "agent_halted");
    await fleet.quiet();
    Deno.removeSync(join(fleet.env.HOME, ".claude/projects"), { recursive: true });
    await fleet.ok(["resume", "a"]);
    await fleet.ok(["wait"]);
    assertEquals(await outcomes(fleet, "a"), ["failed", "ok"]);
  },
);

modelTest(
  "claude: extra arguments allow one command, and new instructions are told",
  async (fleet, model) => {
    await spawnModel(fleet, "a", "claude", ["--", "--allowedTools", "Bash(node -p 6+1)"]);
    await ask(fleet, "a", "one");
    await fleet.ok(["update", "a", "--instructions", fleet.write("rules", "Speak French.")]);
    model.script({ shell: "node -p 6+1" });
    await ask(fleet, "a", "two");
    assert(!model.requests[0].latest.includes("earlier introduction"));
    assertMatch(model.requests[1].latest, /replaces rouse's earlier introduction[^]*Speak French/);
    assertMatch(model.requests[2].toolResult, /^7\b/);
  },
);

modelTest(
  "claude: a background command holds no turn, and its later report is no receipt",
  async (fleet, model) => {
    await spawnModel(fleet, "a", "claude", ["--permissions", "full"]);
    model.script({ tool: "Bash", input: { command: "sleep 600", run_in_background: true } });
    assertEquals(await ask(fleet, "a", "one"), "ok");

    model.script({ shell: "true" }, { hang: true });
    await fleet.ok(["send", "a", "two"]);
    await until(() => model.requests.length === 4);
    await fleet.ok(["stop", "a"]);
    assertEquals((await fleet.mail("a")).map(({ state }) => state), ["done", "pending"]);
    const [, cutShort] = await logged(fleet, "a", "TurnEnded");
    assertEquals(cutShort.usage.input_tokens, 1300);
  },
);

modelTest(
  "claude: every refusal of the account blocks, and kills no mail",
  async (fleet, model) => {
    const refusals = [
      [403, "OAuth authentication is currently not allowed for this organization."],
      [400, "This organization has been disabled."],
      [400, "Your credit balance is too low to access the Anthropic API."],
    ];
    const states = [];
    for (const [i, [status, message]] of refusals.entries()) {
      await spawnModel(fleet, `a${i}`, "claude", ["--max-attempts=1"]);
      model.respond = () => ({ status, message });
      await fleet.run(["send", `a${i}`, "go", "--wait"]);
      const { state, pending } = await fleet.agent(`a${i}`);
      states.push([state, pending]);
    }
    assertEquals(states, refusals.map(() => ["blocked", 1]));
  },
);

modelTest("claude: below full it makes no worktree and schedules nothing", async (fleet, model) => {
  const repo = await repository(fleet);
  for (const level of ["read-only", "edit"]) {
    await spawnModel(fleet, level, "claude", [`--permissions=${level}`, `--cwd=${repo}`]);
    model.script(
      { tool: "CronCreate", input: { cron: "* * * * *", prompt: "Again", durable: true } },
      { tool: "EnterWorktree", input: { name: "elsewhere" } },
    );
    await ask(fleet, level, "go");
    assertEquals(await sh(fleet, repo, "git branch; git status --short --ignored"), "* main");
  }
  assertEquals(model.requests.length, 6);
});
