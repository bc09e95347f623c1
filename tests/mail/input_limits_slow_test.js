import { assertEquals, assertStringIncludes } from "@std/assert";
import { fleetTest, ROUSE, values } from "../support/fleet.js";

const MIB = 1 << 20;

/** Options that feed a command from a pipeline which never ends. */
const endless = (line) => ({ program: ["sh", "-c", `yes '${line}' | "$0" "$@"`, ROUSE] });

fleetTest("a message of 4 MiB arrives whole, and one byte more is refused", async (fleet) => {
  await fleet.spawn("a", "cat >seen");
  const text = "é".repeat(2 * MIB);
  await fleet.fails(["send", "a", "--file", "-"], 2, "too_large", { input: `${text}x` });
  await fleet.fails(["send", "a", "--file", "-"], 2, "too_large", endless("x"));
  const input = JSON.stringify({ to: "a", text: `${text}x` });
  await fleet.fails(["enqueue", "--batch", "-"], 2, "too_large", { input });
  await fleet.ok(["send", "a", "--file", "-", "--wait"], { input: text });
  assertEquals(JSON.parse(fleet.read("seen")).text === text, true);
});

fleetTest("a batch is refused past its limits, even if it has no end", async (fleet) => {
  const batch = ["enqueue", "--batch", "-"];
  const lines = await fleet.fails(batch, 2, "too_large", {
    input: '{"to":"cli","text":"x"}\n'.repeat(200_001),
  });
  assertStringIncludes(lines.message, "200,000 lines");
  const bytes = await fleet.fails(batch, 2, "too_large", endless("x".repeat(5000)));
  assertStringIncludes(bytes.message, "64 MiB");
  assertEquals(await fleet.mail(), []);
  const input = `${"\n".repeat(199_999)}{"to":"cli","text":"last"}\n`;
  assertEquals((await fleet.ok(batch, { input })).length, 1);
});

fleetTest("a continuation may have 64 KiB", async (fleet) => {
  const spawn = (size) => ["spawn", "a", "--continuation", "x".repeat(size), "--", "cat"];
  assertStringIncludes((await fleet.fails(spawn(65537), 2, "too_large")).message, "64 KiB");
  await fleet.ok(spawn(65536));
});

fleetTest("an overlong line and result are cut and marked", async (fleet) => {
  await fleet.spawn("a", `head -c ${17 * MIB} /dev/zero | tr '\\0' x; echo; echo next`);
  await fleet.ok(["enqueue", "a", "x"]);
  const [, long, next, ended] = values(await fleet.ok(["deliver", "--stream"]));
  assertEquals([long.text.length, long.truncated], [16 * MIB, true]);
  assertEquals(next, { type: "Text", text: "next" });
  assertEquals([ended.result.length, ended.truncated], [4 * MIB, true]);
});

fleetTest("a filter that exhausts jq fails on that item alone", async (fleet) => {
  const input = ["a", "b", "c"].map((text) => JSON.stringify({ to: "cli", text })).join("\n");
  const filter = 'def f: [f]; if .id == "2" then f else .id end';
  const { code, items } = await fleet.run(["enqueue", "--batch", "-", "--jq", filter], { input });
  assertEquals([code, items.map((it) => it.code ?? it)], [1, ["1", "jq_failed", "3"]]);
});

fleetTest("JSON past its limits is refused in a request, and is text in output", async (fleet) => {
  const nested = (depth) => `{"a":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`;
  const wide = `{"a":[${"{},".repeat(2e6)}{}]}`;
  const batch = ["enqueue", "--batch", "-"];
  for (const [input, why] of [[nested(2e7), "200 deep"], [wide, "1,000,000 values"]]) {
    const { message } = await fleet.fails(batch, 2, "too_large", { input });
    assertEquals([message.startsWith("Batch line 1:"), message.includes(why)], [true, true]);
  }
  await fleet.fails(["--request", nested(50_000)], 2, "too_large");
  await fleet.fails(["--request", '{"path_type":{"toString":1}}'], 2, "bad_request");
  for (const input of ["\r".repeat(300_000), "\r".repeat(60 * MIB), "\r\n".repeat(30 * MIB)]) {
    await fleet.fails(batch, 2, "too_large", { input });
  }

  fleet.write("lines", [nested(200), nested(201), nested(4e6), wide].join("\n"));
  await fleet.spawn("a", "cat lines");
  await fleet.ok(["enqueue", "a", "x"]);
  assertEquals(
    await fleet.ok(["deliver", "--stream", "--jq", ".value?.type // empty"]),
    ["TurnStarted", "Event", "Text", "Text", "Text", "TurnEnded"],
  );
});
