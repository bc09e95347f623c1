// The real Claude Code in a real pane, when the API, the pane or the owner fails.
import { assert, assertEquals, assertMatch } from "@std/assert";
import { attempt } from "../../../lib/util/files.ts";
import { causeSuite } from "../../support/cause_suite.js";
import { ofType, until } from "../../support/fleet.js";
import { ask, modelTest, spawnModel } from "../../support/model_fleet.js";
import {
  killOwners,
  NEEDS_TMUX,
  paneOf,
  receipts,
  runnerFile,
  turnEnds,
  waitsFor,
} from "../../support/panes.js";

const paneTest = (name, body) => modelTest(`tmux: ${name}`, body, NEEDS_TMUX);
const count = (text, part) => text.split(part).length - 1;
const claudeProcesses = (fleet) =>
  fleet.processes().filter(({ name, ROUSE_TURN }) => ROUSE_TURN && /claude/.test(name));

causeSuite("tmux", NEEDS_TMUX);

async function pasteAndKillOwner(fleet, text) {
  const pane = paneOf(fleet);
  const [claude] = claudeProcesses(fleet);
  // While it is frozen, the box cannot show the paste, so no Enter follows.
  Deno.kill(claude.pid, "SIGSTOP");
  await fleet.ok(["send", "a", text]);
  await until(async () =>
    attempt(() => Deno.statSync(runnerFile(fleet, "token"))) &&
    await pane.run("list-buffers") === ""
  );
  await killOwners(fleet);
  Deno.kill(claude.pid, "SIGCONT");
  await pane.shows("[Pasted text");
}

paneTest(
  "API failures fail, defer or block the turn, and the mail is kept",
  async (fleet, model) => {
    // After a failure the box shows a hint, which must not pass for a draft even without colours.
    await spawnModel(fleet, "a", "tmux", ["--env=NO_COLOR=1", "--env=FORCE_COLOR=0"]);
    model.script({ status: 500 }, { status: 429 }, { status: 401 }, { say: "at last" });
    await fleet.ok(["send", "a", "hello"]);
    const ends = await turnEnds(fleet, "a", 3);
    assertEquals(ends.map(({ outcome }) => outcome), ["deferred", "deferred", "failed"]);
    assertMatch(ends[0].reason, /500/);
    const sentinel = JSON.parse(Deno.readTextFileSync(runnerFile(fleet, "sentinel")));
    assertEquals(sentinel.completion_reason, "stop_failure");
    assertEquals((await fleet.agent("a")).state, "blocked");
    assertEquals(await receipts(fleet, "a"), ["pending 3"]);
    await fleet.ok(["resume", "a"]);
    assertEquals((await turnEnds(fleet, "a", 4))[3].result, "at last");
  },
);

paneTest(
  "a killed pane fails the turn, and a new one carries on the conversation",
  async (fleet, model) => {
    await spawnModel(fleet, "a", "tmux", ["--permissions", "full"]);
    await ask(fleet, "a", "before");
    model.script({ shell: "echo $$ > tool; exec sleep 600" }, { say: "again" });
    const sending = ask(fleet, "a", "during");
    const tool = Number(await until(() => fleet.read("tool")));
    const [claude] = claudeProcesses(fleet);
    Deno.kill(claude.pid, "SIGKILL");
    assertEquals(await sending, "again");
    assert(!fleet.processes().some(({ pid }) => pid === tool), "Its tool ran on");
    const ends = await turnEnds(fleet, "a", 3);
    assertEquals(ends.map(({ outcome }) => outcome), ["ok", "failed", "ok"]);
    assertMatch(ends[1].reason, /exited with status 137 before the turn was over/);
    assertMatch(model.requests.at(-1).transcript, /before[^]*redelivery \(attempt 2\)\nduring/);
  },
);

paneTest("the next owner adopts a killed one's turn, and pastes nothing", async (fleet, model) => {
  await spawnModel(fleet, "a", "tmux");
  const answer = Promise.withResolvers();
  model.script(() => answer.promise, { say: "said to the person" });
  const [{ id }] = await fleet.ok(["send", "a", "only once"]);
  await until(() => model.requests.length === 1);
  await killOwners(fleet);
  assertEquals((await fleet.agent("a")).state, "stalled");

  // With no owner, the turn ends, and so does a prompt of the person's.
  const pane = paneOf(fleet);
  answer.resolve({ say: "the mail's answer" });
  await pane.shows("the mail's answer");
  await pane.type("by hand");
  await pane.enter();
  await pane.shows("said to the person");

  await fleet.ok(["wait", "a"]);
  const [message] = await fleet.ok(["queue", "open", id]);
  assertEquals([message.state, message.attempt, message.answer], ["done", 1, "the mail's answer"]);
  assertEquals(count(model.requests.at(-1).transcript, "only once"), 1);
  assertEquals(model.requests.length, 2);
});

paneTest("a turn that times out does not go on in the pane", async (fleet, model) => {
  await spawnModel(fleet, "a", "tmux", [
    "--permissions=full",
    "--turn-timeout=4s",
    "--max-attempts=1",
  ]);
  model.script({ shell: "touch began; sleep 600" });
  await fleet.ok(["send", "a", "slow"]);
  assertEquals((await turnEnds(fleet, "a", 1))[0].outcome, "timed_out");
  await fleet.quiet();
});

paneTest(
  "a conversation that is gone blocks the agent, with Claude Code's words",
  async (fleet) => {
    await spawnModel(fleet, "a", "tmux", [
      "--continuation",
      "11111111-1111-4111-8111-111111111111",
    ]);
    await fleet.ok(["send", "a", "hello"]);
    await fleet.quiet();
    const { state, reason } = await fleet.agent("a");
    assertEquals(state, "blocked");
    assertMatch(reason, /--reset[^]*No conversation found/);
    assertEquals(await receipts(fleet, "a"), ["pending 0"]);
    assertEquals(ofType(await fleet.ok(["logs", "a"]), "TurnStarted"), []);
  },
);

paneTest(
  "an owner that dies between the paste and Enter is taken over there",
  async (fleet, model) => {
    await spawnModel(fleet, "a", "tmux");
    await ask(fleet, "a", "first");
    const pane = paneOf(fleet);
    await pasteAndKillOwner(fleet, "only once");
    await fleet.ok(["wait", "a", "--timeout=60s"]);
    assertEquals(count(model.requests.at(-1).transcript, "only once"), 1);

    // What a person types at that moment is not sent along.
    await pasteAndKillOwner(fleet, "by itself");
    await pane.type("half a thought");
    await fleet.ok(["deliver"]);
    await waitsFor(fleet, "a", /mail along with typed text/);
    await pane.run("send-keys", "C-c");
    await fleet.ok(["wait", "a", "--timeout=60s"]);
    assert(!model.requests.at(-1).transcript.includes("half a thought"));
    assertEquals([model.requests.length, await receipts(fleet, "a")], [3, [
      "done 1",
      "done 1",
      "done 2",
    ]]);
  },
);

paneTest("a conversation that was never saved gives way to a new one", async (fleet, model) => {
  await spawnModel(fleet, "a", "tmux");
  model.script({ hang: true });
  await fleet.ok(["send", "a", "hello"]);
  const lost = await until(async () =>
    model.requests.length && (await fleet.agent("a")).continuation
  );
  await fleet.ok(["stop", "a"]);
  Deno.removeSync(`${fleet.env.HOME}/.claude/projects`, { recursive: true });
  await fleet.ok(["resume", "a"]);
  await fleet.ok(["wait", "a", "--timeout=60s"]);
  assertEquals(await receipts(fleet, "a"), ["done 2"]);
  assert(![lost, null].includes((await fleet.agent("a")).continuation));
});

paneTest("mail that never left the input box is not done", async (fleet, model) => {
  await spawnModel(fleet, "a", "tmux");
  await ask(fleet, "a", "first");
  const pane = paneOf(fleet);

  // A person deletes the folded mail, and leaves the words after it.
  await pasteAndKillOwner(fleet, "second");
  await pane.run("send-keys", "Home", "DC");
  await until(async () => !(await pane.screen()).includes("[Pasted text"));
  await fleet.ok(["deliver"]);
  await waitsFor(fleet, "a", /input box holds/);
  await pane.run("send-keys", "C-c");
  await fleet.ok(["wait", "a", "--timeout=60s"]);
  assertMatch(model.requests.at(-1).latest, /attempt 2\)\nsecond/);

  // Other work leaves a sentinel, and then the pane goes.
  await pasteAndKillOwner(fleet, "third");
  Deno.writeTextFileSync(runnerFile(fleet, "sentinel"), '{"result":"to something else"}');
  await pane.run("kill-pane");
  await fleet.ok(["wait", "a", "--timeout=60s"]);
  assertMatch(model.requests.at(-1).latest, /attempt 2\)\nthird/);
});

paneTest("stop presses no key while the model could open a dialog", async (fleet, model) => {
  const hooks = { SessionEnd: [{ hooks: [{ type: "command", command: "cat > end.json" }] }] };
  Deno.mkdirSync(fleet.path(".claude"));
  fleet.write(".claude/settings.json", JSON.stringify({ hooks }));
  await spawnModel(fleet, "a", "tmux");
  model.script({ hang: true });
  await fleet.ok(["send", "a", "hello"]);
  await until(() => model.requests.length === 1);
  await paneOf(fleet).run("pipe-pane", `cat > ${fleet.path("shown")}`);
  await fleet.ok(["stop", "a"]);
  await fleet.quiet();
  assert(!fleet.read("shown").includes("/exit"), "It was typed to");
  assert(!fleet.read("end.json")?.includes("prompt_input_exit"), "Enter was pressed");
  assertEquals(await receipts(fleet, "a"), ["pending 1"]);
});

paneTest(
  "a subscription's limit closes the pane, so that the mail runs once",
  async (fleet, model) => {
    const reset = Math.floor(Date.now() / 60_000 + 120) * 60;
    const headers = {
      "anthropic-ratelimit-unified-status": "rejected",
      "anthropic-ratelimit-unified-reset": String(reset),
      "anthropic-ratelimit-unified-representative-claim": "five_hour",
    };
    let limited;
    model.respond = () => {
      [limited] = claudeProcesses(fleet);
      return { status: 429, headers };
    };
    await spawnModel(fleet, "a", "tmux", [
      "--unset-env=ANTHROPIC_API_KEY",
      "--env=CLAUDE_CODE_OAUTH_TOKEN=dummy",
    ]);
    await fleet.ok(["send", "a", "go"]);
    const [{ reason }] = await turnEnds(fleet, "a", 1);
    const waiting = await until(async () => (await fleet.agent("a")).waiting);
    assertEquals(
      [waiting.reason, Date.parse(waiting.until)],
      ["rate_limit", (reset + 60) * 1000],
      reason,
    );
    assert(
      !claudeProcesses(fleet).some(({ pid }) => pid === limited.pid),
      "It could go on by itself",
    );

    model.respond = () => ({ say: "ok" });
    await fleet.ok(["resume", "a"]);
    await fleet.ok(["wait"]);
    assertEquals(await receipts(fleet, "a"), ["done 2"]);
  },
);
