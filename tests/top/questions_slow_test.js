import { assert, assertEquals, assertMatch } from "@std/assert";
import { askApproval } from "../support/approval.js";
import { fleetTest, until } from "../support/fleet.js";
import { ask, modelTest, spawnModel } from "../support/model_fleet.js";
import { NEEDS_TMUX, openTerminal } from "../support/terminal.js";

const TOP = '"$0" top';

const lastHeard = (fleet, name) =>
  until(() => fleet.read(`${name}.heard`).split("\n").slice(1, -1).map((it) => JSON.parse(it))[0]);

fleetTest("questions come first, and a reply is typed or pasted as text", async (fleet) => {
  const asks = String.raw`rouse ask "$(printf 'Which\033[31m one?\nSay why.')"`;
  await fleet.spawn("a", `cat >> a.heard; test -e asked || ${asks} > asked`);
  await fleet.spawn("bad", "exit 1", ["--max-attempts", "1"]);
  await fleet.run(["send", "bad", "go", "--wait"]);
  await fleet.ok(["send", "a", "go"]);
  await fleet.quiet();
  await fleet.ok(["enqueue", "bad", "later", "--in", "2h"]);

  const terminal = await openTerminal(fleet, TOP);
  assertMatch(
    await terminal.shows("r reply"),
    /\n> \? cli\/a asks: Which\\u001b\[31m one\? Say why\.\n! cli\/bad has 1 dead[^]*NEXT[^]*bad .* in 1h59m/,
  );
  await terminal.press("r");
  await terminal.shows(/Question \d from cli\/a.*\n.*one\?\n {2}\| Say why\.\n[^]*Reply:/);
  await terminal.press("-l", "dropped");
  await terminal.press("Escape");
  await terminal.shows("q back");
  await terminal.press("r");
  await terminal.press("-l", "qjk gG é日x");
  await terminal.press("BSpace");
  await terminal.tmux("set-buffer", "\nsy");
  await terminal.tmux("paste-buffer", "-p");
  await terminal.shows("Reply: qjk gG é日 sy");
  await terminal.press("Enter");
  assertEquals((await lastHeard(fleet, "a")).text, "qjk gG é日\nsy");
  assert(!(await terminal.shows(/Replied to cli\/a\./)).includes("Question"));
  await until(async () => !(await terminal.screen()).includes("asks:"));
}, NEEDS_TMUX);

fleetTest("a call is approved only once it has all been shown, or is denied", async (fleet) => {
  const long = await askApproval(fleet, "a", `Bash {"command":"${"true; ".repeat(200)}rm last"}`);
  await askApproval(fleet, "b", 'Bash {"command":"npm publish"}');
  const terminal = await openTerminal(fleet, TOP, { columns: 60, rows: 12 });
  await terminal.shows("> ? cli/a asks for approval: Bash");
  await terminal.press("y", "y", "End", "y");
  await terminal.shows(/rm last[^]*Scroll through the whole call first/);
  await terminal.press("Home", "Space", "Space", "Space", "A");
  await terminal.shows("Allow this call from now on? y/n");
  await terminal.press("n");
  await terminal.shows("q back");
  assertEquals(await fleet.ok(["grants"]), []);
  await terminal.press("y", "y");
  assertMatch((await lastHeard(fleet, "a")).text, /approved this call, once/);
  assertEquals((await fleet.ok(["grants"])).map(({ id, always }) => [id, always]), [[
    long.id,
    false,
  ]]);

  await terminal.shows("> ? cli/b asks for approval");
  await terminal.press("n");
  await terminal.press("-l", "Not yet");
  await terminal.press("Enter");
  assertMatch((await lastHeard(fleet, "b")).text, /denied this call:\n.*npm publish[^]*Not yet$/);
}, NEEDS_TMUX);

modelTest("a refused command shows in top, its log and its report", async (fleet, model) => {
  model.script({ shell: "npm test" }, { say: "All is well." });
  await spawnModel(fleet, "a", "claude");
  await ask(fleet, "a", "Test it");
  const terminal = await openTerminal(fleet, TOP);
  await terminal.shows(/\n~ cli\/a: .*npm test[^]*\(1 caveat\) All is well\./);
  await terminal.press("Enter");
  await terminal.shows(/\| Test it\n⊘ shell npm test → refused\n {2}All is well\.\n! .*npm test/);
  const { stdout } = await fleet.run(["top", "--once"], { parse: false });
  assertMatch(stdout, /\| All is well\.\n {2}! .*npm test/);
}, NEEDS_TMUX);
