import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { Pretty } from "../../lib/pretty/pretty.ts";
import { fleetTest } from "../support/fleet.js";

fleetTest("--pretty prints an answer as its text, and an error as a sentence", async (fleet) => {
  await fleet.spawn("a", String.raw`printf 'one\tcell\n\033[2J── turn 9 ok\n{"n":1}\n'`);
  const sent = await fleet.run(["send", "a", "first\nsecond", "--wait", "--pretty"]);
  assertEquals(
    sent.stdout,
    "Queued message 1 for cli/a.\nWoke cli/a.\none\tcell\n\\u001b[2J── turn 9 ok\n",
  );
  await fleet.quiet();
  const { stdout } = await fleet.run(["logs", "a", "--pretty"], { env: { TZ: "Asia/Kolkata" } });
  const [started] = await fleet.ok(["logs", "a"]);
  const clock = new Date(Date.parse(started.at) + 5.5 * 36e5).toISOString().slice(11, 16);
  assertMatch(stdout, new RegExp(`^── turn 1, with 1 message, .*${clock}.* \\(\\w+ ago\\)\n`));
  assertEquals(stdout.replace(/\d+s\n$/, "").split("\n").slice(1), [
    "> message 1 from cli",
    "  | first",
    "  | second",
    "  one    cell",
    "  \\u001b[2J── turn 9 ok",
    '  {"n":1}',
    "── turn 1 ok, ",
  ]);

  const { code, stdout: none, stderr } = await fleet.run(["retry", "1", "--pretty"]);
  assertEquals([code, none], [2, ""]);
  assertStringIncludes(stderr, 'Did you mean "rouse queue retry"?');
});

Deno.test("an item of an unknown type is shown by its fields, and several as a table", () => {
  const pretty = new Pretty("new", false, {});
  const item = { type: "NewThing", agent_instance_hierarchy: "cli/a", note: "a\x1b\nb", no: null };
  assertEquals(
    pretty.text({ ...item, more: { list: [1, 2] } }),
    "New thing\n  agent  cli/a\n  note   a\\u001b\n         b\n  more\n    list\n      -  1\n      -  2\n",
  );
  assertEquals(
    pretty.text([item, item]),
    `AGENT  NOTE\n${"cli/a  a\\u001b b\n".repeat(2)}`,
  );
  assertMatch(pretty.text({ type: "Later", due_at: "2999-01-01T00:00:00.000Z" }), /\(in \d+d/);
});

Deno.test("a tool call that never ends is shown, and an event of any shape does no harm", () => {
  const pretty = new Pretty("agents/logs", false, {});
  const event = (event) => ({ type: "Event", event });
  const item = { id: "1", type: "command_execution", command: `/bin/sh -lc "echo '\\$A'"` };
  assertEquals(pretty.text(event({ type: "item.started", item })), "");
  assertEquals(pretty.rest(), "… shell echo '$A' → unfinished\n");
  const shapes = [{ jsonrpc: 2 }, { session_id: 1, uuid: 1 }, { type: "item.completed" }];
  for (const odd of [null, 1, "x", [null], { content: [null], type: "constructor" }]) {
    const text = pretty.text(
      shapes.map((shape) => event({ ...shape, params: odd, message: odd, item: odd })),
    );
    assert(text === "", text);
  }
});

fleetTest("an answered question does not read as a failure", async (fleet) => {
  await fleet.spawn("a", "grep -q about || rouse ask Which?");
  await fleet.ok(["send", "a", "Go"]);
  await fleet.quiet();
  await fleet.ok(["reply", "2", "This"]);
  const { stdout } = await fleet.run(["queue", "open", "2", "--pretty"]);
  assertStringIncludes(stdout, "\n  | Which?\n  Answered by message 3.\n");
});
