// The quick way to tell an event must never disagree with a parse.
import { assert, assertEquals } from "@std/assert";
import * as fc from "fast-check";
import { objectsOtherThan, parseObject } from "../../lib/util/json_line.ts";
import { fleetTest, ofType, values } from "../support/fleet.ts";

const SEEDED = { seed: 20261225, numRuns: 3000 };
const pattern = objectsOtherThan(["continuation", "result"]);

const word = fc.constantFrom("type", "result", "continuation", "a", "", 'é"\\\n😀\u0001');
const scalar = fc.oneof(word, fc.constantFrom(0, -1, 1.5, 1e21, 1e-7, true, false, null));
const objectOf = (value) => fc.dictionary(word, value, { maxKeys: 3 });
const nested = (depth) =>
  depth === 0
    ? scalar
    : fc.oneof(scalar, objectOf(nested(depth - 1)), fc.array(nested(depth - 1), { maxLength: 3 }));
const isEvent = (json) => json !== null && !["continuation", "result"].includes(json.type);

Deno.test("the pattern knows an event as JavaScript and Python write it", () => {
  fc.assert(
    fc.property(objectOf(nested(3)), (object) => {
      const compact = JSON.stringify(object);
      const spaced = compact.replace(/[,:]/g, "$& ");
      assertEquals([pattern.test(compact), pattern.test(spaced)], Array(2).fill(isEvent(object)));
    }),
    SEEDED,
  );
});

Deno.test("whatever the pattern matches after random edits is still an event", () => {
  const piece = fc.constantFrom(...'{}[],:" \\\t\0-+.e01u'.split(""), "", '"type":"result",');
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), piece), { minLength: 1, maxLength: 2 });
  let matched = 0;
  fc.assert(
    fc.property(objectOf(nested(2)), edits, (object, edits) => {
      let line = JSON.stringify(object);
      for (const [place, drop, text] of edits) {
        const at = place % (line.length + 1);
        line = line.slice(0, at) + text + line.slice(at + drop);
      }
      if (!pattern.test(line)) return;
      matched++;
      assert(isEvent(parseObject(line)), line);
    }),
    SEEDED,
  );
  assert(matched > 100, `Only ${matched} edited lines were put to the test.`);
});

fleetTest("a line means the same in a flood of events as on its own", async (fleet) => {
  const events = ['{"a":{"type":"result"}}', '{"a":[[[[[1]]]]]}', ' { "a" : 1e9 } '];
  const texts = ['{"a":1,}', '{"a":[1,]}', '{"a":01}', '{"a":"\t"}', '{"a":"\\x"}', "{}{}", "[1]"];
  const instructions = [
    '{"type":"delta","text":"wrong","type":"result"}',
    '{"t\\u0079pe":"r\\u0065sult","text":"the answer"}',
    '{"type": "continuation", "continuation": "next"}',
  ];
  const flood = Array(3000).fill("{}");
  fleet.write("lines", [...events, ...texts, ...instructions, ...flood].join("\r\n"));
  await fleet.spawn("a", "cat lines");
  await fleet.ok(["enqueue", "a", "x"]);
  const stream = values(await fleet.ok(["deliver", "--stream"]));
  assertEquals(
    ofType(stream, "Event").map(({ event }) => event),
    [...events, ...flood].map((line) => JSON.parse(line)),
  );
  assertEquals(ofType(stream, "Text").map(({ text }) => text), texts);
  assertEquals(stream.at(-1).result, "the answer");
  assertEquals((await fleet.agent("a")).continuation, "next");
});
