import { assertEquals, assertMatch } from "@std/assert";
import { breaks, currentInterface, SNAPSHOT } from "../scripts/interface.ts";

const released = JSON.parse(Deno.readTextFileSync(SNAPSHOT));
const current = await currentInterface();

Deno.test("no command, flag, field, item or export has gone", () => {
  assertEquals(breaks(released, current), []);
});

Deno.test("the snapshot has all that was added", () => {
  assertEquals(breaks(current, released), [], "Run: scripts/deno run -A scripts/interface.ts");
});

Deno.test("the guard notices each kind of break", () => {
  const edits = [
    [/gone: .commands.prune/, (it) => delete it.commands.prune],
    [
      /flags = key$/,
      (it) =>
        it.commands["agents/enqueue"].flags = it.commands["agents/enqueue"].flags.filter((f) =>
          f !== "key"
        ),
    ],
    [/arguments.0 = to$/, (it) => it.commands["agents/enqueue"].arguments = { 0: "text", 1: "to" }],
    [/Message.properties.attempt/, (it) => delete it.items.Message.properties.attempt],
    [/new: .*required = key$/, (it) => it.commands["agents/enqueue"].request.required.push("key")],
  ];
  for (const [expected, edit] of edits) {
    const edited = structuredClone(current);
    edit(edited);
    assertMatch(breaks(current, edited)[0], expected);
  }
});
