import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { awaitFile, fleetTest, ROUSE, until } from "../support/fleet.js";

const event = (fields = {}) =>
  JSON.stringify({ hook_event_name: "PostToolBatch", session_id: "s1", ...fields });

/** What a hook adds to the model's context, or null. */
async function hook(fleet, args, { fields, env } = {}) {
  const options = { input: event(fields), env, parse: false };
  const { code, stdout, stderr } = await fleet.run(["hook", ...args], options);
  assertEquals(code, 0, stderr);
  return stdout ? JSON.parse(stdout).hookSpecificOutput.additionalContext : null;
}

fleetTest("mail that a hook hands over joins the turn, and fails with it", async (fleet) => {
  await fleet.spawn(
    "busy",
    `cat >>got; [ -e go ] && exit; echo $ROUSE_TURN >turn; ${awaitFile("go")}; exit 1`,
    ["--retry-delay=0"],
  );
  await fleet.ok(["send", "busy", "first"]);
  const turn = (await until(() => fleet.read("turn"))).trim();
  const env = { ROUSE_AGENT: "cli/busy", ROUSE_TURN: turn };
  assertEquals(await hook(fleet, ["claude"], { env }), null);

  for (const text of ["second", "x".repeat(9000), "fourth"]) await fleet.ok(["send", "busy", text]);
  assertEquals(await hook(fleet, ["claude"], { env, fields: { agent_id: "sub" } }), null);
  assertEquals(await hook(fleet, ["claude", "--installed"], { env }), null);
  assertEquals(await hook(fleet, ["claude"], { env: { ROUSE_AGENT: "cli/busy" } }), null);
  assertMatch(await hook(fleet, ["claude"], { env }), /1 message.*from cli .*\nsecond\n/s);
  // Nothing overtakes the one that is too long.
  assertEquals(await hook(fleet, ["claude"], { env }), null);
  const states = async () => (await fleet.mail()).map((it) => `${it.state} ${it.attempt}`);
  assertEquals(await states(), ["in_turn 1", "in_turn 1", "pending 0", "pending 0"]);

  fleet.write("go");
  await fleet.ok(["wait"]);
  assertEquals(await states(), ["done 2", "done 2", "done 1", "done 1"]);
});

fleetTest("a session started by hand gets its replies, and word of long ones", async (fleet) => {
  assertEquals(await hook(fleet, ["codex", "--installed"]), null);
  assertEquals([...Deno.readDirSync(fleet.root)].map(({ name }) => name), ["work"]);

  await fleet.spawn("echo", "echo '<pong>'");
  await fleet.ok(["send", "cli/echo", "ping", "--notify"], { env: { CODEX_SESSION_ID: "s1" } });
  await fleet.ok(["send", "cli/echo", "ping", "--notify", "--as", "me"]);
  await fleet.ok(["wait"]);
  assertEquals(await hook(fleet, ["codex"], { fields: { session_id: "s2" } }), null);
  assertStringIncludes(await hook(fleet, ["codex"]), "\n<pong>\n");
  assertEquals(await hook(fleet, ["codex"]), null);

  const me = ["--installed", "--mailbox=cli/me"];
  const start = { fields: { hook_event_name: "SessionStart" }, env: { CLAUDE_ENV_FILE: "env" } };
  assertEquals(await hook(fleet, ["claude", ...me], start), null);
  assertEquals(fleet.read("env"), "export ROUSE_AGENT='cli/me'\n");
  assertStringIncludes(await hook(fleet, ["gemini", ...me]), "HTML entities");

  const input = Array(60).fill(JSON.stringify({ to: "me", text: "short" })).join("\n");
  await fleet.ok(["enqueue", "--batch", "-"], { input });
  await fleet.ok(["send", "me", "x".repeat(9000)]);
  const [one, two] = [await hook(fleet, ["claude", ...me]), await hook(fleet, ["claude", ...me])];
  assert(one.length < 9000);
  assertEquals((one + two).match(/^short$/gm).length, 60);
  assertStringIncludes(await hook(fleet, ["claude", ...me]), "too long");
  assertEquals((await fleet.ok(["inbox", "--as", "me"])).length, 1);
});

fleetTest("a hook that is given no event says what it expects", async (fleet) => {
  const { message } = await fleet.fails(["hook", "claude"], 2, "bad_json", { input: "[]" });
  assertStringIncludes(message, "hook_event_name");
});

fleetTest("--timeout ends a hook whose event never comes", async (fleet) => {
  // Opened for writing too, the pipe never ends.
  const program = ["sh", "-c", 'mkfifo pipe; exec "$0" "$@" <>pipe', ROUSE];
  await fleet.fails(["hook", "claude", "--timeout", "200ms"], 124, "timeout", { program });
});
