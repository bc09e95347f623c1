import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { awaitFile, fleetTest, until } from "../support/fleet.js";
import { ask, modelTest, spawnModel } from "../support/model_fleet.js";
import { NEEDS_TMUX, openTerminal } from "../support/terminal.js";

const TOP = '"$0" top';

fleetTest("top fits any size, and keeps the selected agent in view", async (fleet) => {
  for (const name of ["a", "a/b", "a/b/c", "a/d", "e", "f", "g"]) {
    await fleet.spawn(name, `echo ${"日本語".repeat(40)}`);
  }
  await fleet.ok(["send", "a", "go", "--wait"]);
  const terminal = await openTerminal(fleet, TOP);
  const wide = await terminal.shows(
    /> a .*[日本語]…\n {2}├ b .*\n {2}│ └ c .*\n {2}└ d .*\n {2}e /,
  );
  assertStringIncludes(wide, "RUNNER");

  await terminal.tmux("resize-window", "-x", "44", "-y", "7");
  await terminal.shows(
    /^7 agents: 7 idle\.\n {2}AGENT +STATE .*\n> a .*…\n.*\n.*\n {2}1 to 3 of 7\n↑↓.*…\n$/,
  );
  await terminal.press("End");
  await terminal.shows(/> g .*\n {2}5 to 7 of 7/);
  for (const [x, y] of [["1", "1"], ["3", "2"], ["10", "4"]]) {
    await terminal.tmux("resize-window", "-x", x, "-y", y);
    await terminal.press("Enter", "Up", "q");
  }
  await terminal.tmux("resize-window", "-x", "100", "-y", "24");
  await terminal.press("Up");
  await terminal.shows(/\n {2}a .*…\n[^]*\n> f /);
}, NEEDS_TMUX);

fleetTest("an agent's escape sequences are shown, and never obeyed", async (fleet) => {
  await fleet.spawn("a", `printf '\\033]2;stolen\\007\\033[31mred\\r\\302\\233\\n'`);
  await fleet.ok(["send", "a", "go", "--wait"]);
  const terminal = await openTerminal(fleet, TOP, { columns: 130, env: { NO_COLOR: "1" } });
  const asText = "\\u001b]2;stolen\\u0007\\u001b[31mred\\u000d\\u009b";
  for (const keys of [["Up"], ["Enter"]]) {
    await terminal.press(...keys);
    await terminal.shows(keys[0] === "Up" ? "LAST LINE" : "cli/a: idle");
    const screen = await terminal.screen("-e");
    assertStringIncludes(screen, asText);
    assert(!screen.includes("\x1b"), "NO_COLOR leaves no attribute on the screen");
  }
  assert(await terminal.ask("#{pane_title}") !== "stolen");
}, NEEDS_TMUX);

fleetTest("what needs a person comes first, in colour, and a key mends it", async (fleet) => {
  await fleet.ok(["limits", "set", "hops=0", "agents=1"]);
  await fleet.spawn("calm", "true");
  await fleet.spawn("held", "test -e sent || rouse send . again; touch sent");
  await fleet.spawn("team/stalled", `echo begun; ${awaitFile("go")}`);
  await fleet.ok(["send", "held", "go", "--wait"]);
  await fleet.ok(["enqueue", "team/stalled", "go"]);
  const owner = fleet.start(["deliver", "--stream", "--only", "team/stalled"]);
  await owner.sees("Text");
  owner.kill();
  await owner.done;

  const terminal = await openTerminal(fleet, TOP, { rows: 30 });
  assertMatch(
    await terminal.shows("1 blocked, 1 stalled, 1 idle"),
    /! cli\/held is blocked.*"hops"[^]*! cli\/team\/stalled is stalled[^]*! cli\/team has reached the limit "agents"[^]*1 unread[^]*> held .*\n {2}team\/stalled .*begun\n {2}calm/,
  );
  assertStringIncludes(await terminal.screen("-e"), "\x1b[31mblocked");
  await terminal.press("s", "n", "r");
  await terminal.shows(/team\/stalled .*\n {2}calm .*\n> held +command +idle +0 +2/);
  fleet.write("go");
  await terminal.press("d");
  await terminal.shows("3 agents: 3 idle");
  await terminal.press("a");
  await terminal.shows("Cannot attach to cli/held");
}, NEEDS_TMUX);

fleetTest("a log follows its end, and holds still while scrolled back", async (fleet) => {
  await fleet.spawn("a", `seq 100; ${awaitFile("go")}; echo more`);
  await fleet.ok(["send", "a", "go"]);
  const terminal = await openTerminal(fleet, TOP, { rows: 10 });
  await terminal.shows(" 100\n");
  await terminal.press("l", "Up", "Up");
  await terminal.shows(/running, 2 rows back\n {2}91\n[^]*\n {2}98\n↑↓/);
  fleet.write("go");
  await terminal.shows(/idle, 2 rows back\n {2}91\n/);
  await terminal.press("G");
  await terminal.shows("100\n  more\n── turn 1 ok, ");
}, NEEDS_TMUX);

fleetTest("a signal gives the terminal back, and top ends with its terminal", async (fleet) => {
  const script =
    `sh -c 'echo $$ > pid; exec "$0" top' "$0"; echo "first $?"; read _; trap "" HUP; ${TOP}`;
  const terminal = await openTerminal(fleet, script);
  await terminal.shows("There are no agents.");
  Deno.kill(Number(fleet.read("pid")), "SIGTERM");
  await terminal.shows("first 143");
  assertEquals(await terminal.ask("#{alternate_on} #{cursor_flag}"), "0 1");
  await terminal.press("Enter");
  await terminal.shows("There are no agents.");
  await fleet.spawn("new", "true");
  await terminal.shows("> new");
  await terminal.tmux("kill-server");
  await fleet.quiet();
}, NEEDS_TMUX);

modelTest("top shows spend, and lends the terminal to an agent's own CLI", async (fleet, model) => {
  model.script({ say: "first answer" });
  await spawnModel(fleet, "a", "claude");
  await ask(fleet, "a", "hello");
  const terminal = await openTerminal(fleet, TOP, { rows: 40 });
  await terminal.shows(
    /In 24h: <?\$0\.\d\d, [\d.]+k? tokens[^]*> a +claude +idle +0 +1 +<?\$0\.\d\d +first answer/,
  );
  await terminal.press("a");
  await terminal.shows(/Claude Code[^]*first answer/);
  await terminal.press("-l", "/exit");
  await terminal.shows("/exit");
  await until(async () => {
    await terminal.press("Enter");
    return /Back from cli\/a|cli\/a: /.test(await terminal.screen());
  });
  await terminal.press("C-c");
  await terminal.shows("status 0");
}, NEEDS_TMUX);
