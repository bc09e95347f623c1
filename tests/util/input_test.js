import { assert, assertEquals, assertRejects, assertThrows } from "@std/assert";
import * as fc from "fast-check";
import { readLines } from "../../lib/util/lines.ts";
import { readText } from "../../lib/util/text_file.ts";
import { isBelow, resolveAddress } from "../../schemas/address.ts";
import { formatDuration, toMilliseconds } from "../../schemas/duration.ts";
import { fleetTest } from "../support/fleet.js";
import { RouseError } from "../../schemas/error.ts";

const SEEDED = { seed: 20261225, numRuns: 200 };
const utf8 = (text) => new TextEncoder().encode(text);

// Names that a prefix match, a LIKE pattern or folded case would confuse.
const segment = fc.constantFrom("a", "A", "ab", "a_", "a.", "a-", "a0", "...", "cli2", "007");
const segments = fc.array(segment, { maxLength: 4 });
const address = (parts) => ["cli", ...parts].join("/");

Deno.test("an address is below another exactly if it continues all its segments", () => {
  fc.assert(
    fc.property(segments, segments, segments, (common, left, right) => {
      const [a, b] = [[...common, ...left], [...common, ...right]];
      const expected = a.length > b.length && b.every((part, i) => part === a[i]);
      assertEquals(isBelow(address(a), address(b)), expected);
    }),
    SEEDED,
  );
});

Deno.test("any address is reached from any other, relatively and absolutely", () => {
  fc.assert(
    fc.property(segments, segments, (from, to) => {
      const up = from.map(() => "..");
      assertEquals(resolveAddress(address(from), [".", ...up, ...to].join("/")), address(to));
      assertEquals(resolveAddress(address(from), address(to)), address(to));
      assertThrows(() => resolveAddress(address(from), [...up, ".."].join("/")), RouseError);
    }),
    SEEDED,
  );
});

Deno.test("what is not an address is refused", () => {
  const deep = (n) => Array(n).fill("a").join("/");
  const bad = ["", "/a", "a/", "a//b", "-a", "a b", "а", "a\n", "a/cli", "request-schema"];
  for (const text of [...bad, "x".repeat(65), deep(16)]) {
    assertEquals(assertThrows(() => resolveAddress("cli", text)).code, "bad_address");
  }
  for (const text of ["x".repeat(64), deep(15)]) {
    assertEquals(resolveAddress("cli", text), `cli/${text}`);
  }
});

Deno.test("a duration reads back as it is written", () => {
  assertEquals(["500ms", "1.5", "5m", "2h", "7d", 3].map(toMilliseconds), [
    500,
    1500,
    3e5,
    72e5,
    6048e5,
    3000,
  ]);
  fc.assert(fc.property(fc.nat(), (ms) => toMilliseconds(formatDuration(ms)) === ms), SEEDED);
});

const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces)).map((all) => all.join(""));
const cuts = fc.array(fc.integer({ min: 1, max: 7 }), { minLength: 1 });

function* chunked(bytes, sizes) {
  for (let at = 0, i = 0; at < bytes.length; i++) {
    yield bytes.subarray(at, at += sizes[i % sizes.length]);
  }
}

async function linesOf(text, sizes, limit) {
  const all = await Array.fromAsync(readLines(chunked(utf8(text), sizes), limit));
  return all.flatMap(({ lines, truncated }) => lines.map((line) => [line, truncated]));
}

Deno.test("lines are the same wherever the chunks end", async () => {
  const text = textOf("a", "é", "😀", "\n", "\r\n", "\r", "\ufeff", "\0");
  await fc.assert(
    fc.asyncProperty(text, cuts, async (text, sizes) => {
      const expected = text.split("\n");
      if (expected.at(-1) === "") expected.pop();
      assertEquals(
        await linesOf(text, sizes),
        expected.map((it) => [it.replace(/\r$/, ""), false]),
      );
    }),
    SEEDED,
  );
});

Deno.test("a chunk of very many lines comes in portions, with none lost", async () => {
  const expected = Array.from({ length: 10_000 }, (_, i) => i % 3 ? `${i}` : "");
  const portions = await Array.fromAsync(readLines([utf8(`${expected.join("\r\n")}\n`)]));
  assertEquals(portions.flatMap(({ lines }) => lines), expected);
  assert(portions.length > 1);
});

Deno.test("a line past the limit is cut and marked, and the next one is whole", async () => {
  const lines = fc.array(textOf("a", "b"));
  await fc.assert(
    fc.asyncProperty(lines, cuts, fc.constantFrom("\n", "\r\n"), async (lines, sizes, end) => {
      assertEquals(
        await linesOf(lines.map((line) => line + end).join(""), sizes, 4),
        lines.map((line) => [line.slice(0, 4), line.length > 4]),
      );
    }),
    SEEDED,
  );
});

const utf16 = (text, little) =>
  Uint8Array.from(
    text.split("").flatMap((unit) => {
      const pair = [unit.charCodeAt(0) >> 8, unit.charCodeAt(0) & 255];
      return little ? pair.reverse() : pair;
    }),
  );

function pipeOf(chunks) {
  const left = [...chunks];
  const read = (buffer) => {
    const chunk = left.shift();
    if (chunk) buffer.set(chunk);
    return Promise.resolve(chunk?.length ?? null);
  };
  return { read, close() {} };
}

const read = (bytes, { sizes = [64], limit = 1000, maxLines } = {}) =>
  readText({ what: "It", maxLines, open: () => pipeOf(chunked(bytes, sizes)) }, limit);

Deno.test("a text is the same however an editor saved it", async () => {
  const marked = [utf8, (it) => utf16(it, true), (it) => utf16(it, false)];
  const encode = fc.constantFrom(utf8, ...marked.map((to) => (it) => to(`\ufeff${it}`)));
  const end = fc.constantFrom("\n", "\r\n", "\r");
  const text = textOf("word ", "é", "😀", "\n").map((text) => `Dear tester, please see ${text}`);
  await fc.assert(
    fc.asyncProperty(text, encode, end, cuts, async (text, encode, end, sizes) => {
      assertEquals(await read(encode(text.replaceAll("\n", end)), { sizes }), text);
    }),
    SEEDED,
  );
});

Deno.test("mixed line ends are content, and other encodings are refused", async () => {
  assertEquals(await read(utf8("a\r\nb\n")), "a\r\nb\n");
  await assertRejects(() => read(Uint8Array.of(97, 10, 0xe9, 32)), RouseError, "UTF-8 on line 2");
  await assertRejects(
    () => read(Uint8Array.of(0, 0, 254, 255, 0, 0, 0, 97)),
    RouseError,
    "Save it as UTF-8",
  );
});

Deno.test("limits count the text, in whatever encoding it came", async () => {
  for (const encode of [utf8, (it) => utf8(`\ufeff${it}`), (it) => utf16(`\ufeff${it}`, true)]) {
    assert(await read(encode("x".repeat(1000))));
    await assertRejects(() => read(encode("x".repeat(1001))), RouseError, "over the limit");
    for (const end of ["\n", "\r\n", "\r"]) {
      assert(await read(encode(`aa${end}bb${end}`), { maxLines: 2 }));
      await assertRejects(
        () => read(encode(`aa${end}bb${end}c`), { maxLines: 2 }),
        RouseError,
        "2 lines",
      );
    }
  }
});

fleetTest("text with NULs is kept as it is, with a warning about UTF-16", async (fleet) => {
  const text = "a\0b\0c\0d\0";
  const [warning, queued] = await fleet.ok(["enqueue", "cli", "--file", fleet.write("nul", text)]);
  assertEquals([warning.level, warning.code, queued.type], ["warn", "nul_in_text", "Queued"]);
  assert(warning.message.includes("byte-order mark"));
  assertEquals((await fleet.mail()).map((message) => message.text), [text]);
});
