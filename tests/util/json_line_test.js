import { assertEquals } from "@std/assert";
import { fleetTest, ofType, values } from "../support/fleet.js";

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
