import { assertEquals, assertThrows } from "@std/assert";
import * as fc from "fast-check";
import { getJson, removeJson, setJson } from "../../lib/vendors/settings/json_text.ts";
import { getToml, removeToml, setToml } from "../../lib/vendors/settings/toml_text.ts";

const SEEDED = { seed: 7, numRuns: 300 };
const settings = fc.dictionary(fc.string({ unit: "grapheme" }), fc.jsonValue({ maxDepth: 3 }))
  .map((it) => JSON.parse(JSON.stringify(it)));
const layout = fc.constantFrom("", "  ", "\t");

Deno.test("JSON with a value added and removed again is the same text", () => {
  const check = (object, indent, crlf, value) => {
    const text = JSON.stringify(object, null, indent).replaceAll("\n", crlf ? "\r\n" : "\n");
    const place = ["new key", "list", 0];
    const added = setJson(text, place, value);
    assertEquals(getJson(text, []), object);
    assertEquals(JSON.parse(added), { ...object, "new key": { list: [value] } });
    assertEquals(removeJson(added, place), text);
  };
  fc.assert(fc.property(settings, layout, fc.boolean(), settings, check), SEEDED);
});

Deno.test("removing any one key leaves the other keys and every comment", () => {
  const gap = fc.constantFrom("", " ", "\n", " // c\n", "/* c */", "\r\n// c\r\n  ");
  const check = (gaps, key) => {
    let at = 0;
    const text = '_{_"a":1_,_"b":2_,_"c":3_}_'.replace(/_/g, () => gaps[at++]);
    const { [key]: _, ...others } = { a: 1, b: 2, c: 3 };
    const removed = removeJson(text, [key]);
    assertEquals(getJson(removed, []), others);
    assertEquals(removed.match(/\/[/*] c/g), text.match(/\/[/*] c/g));
    assertEquals(getJson(setJson(text, ["d"], 4), []), { a: 1, b: 2, c: 3, d: 4 });
  };
  const gaps = fc.array(gap, { minLength: 8, maxLength: 8 });
  fc.assert(fc.property(gaps, fc.constantFrom("a", "b", "c"), check), SEEDED);
});

Deno.test("a TOML table is found however it is spelled, with what Codex added below it", () => {
  const table = ["mcp_servers", "rouse"];
  const others = "# about other\n[mcp_servers.rouse2]\nargs = ['''\n[x]\n''']";
  const text = `[ "mcp_servers" . 'rouse' ] # ours\nargs = [\n  "a", # one\n]\nenabled = true\n\n` +
    `[mcp_servers.rouse.tools.message]\nargs = 1\n${others}`;
  assertEquals(getToml(text, [...table, "args"]), ["a"]);
  assertEquals(
    setToml(text, [...table, "args"], ["b"]),
    text.replace('[\n  "a", # one\n]', '["b"]'),
  );
  assertEquals(setToml(text, [...table, "n"], 1), text.replace("true\n", "true\nn = 1\n"));
  assertEquals(removeToml(text, table), others);
  assertEquals(setToml(others, [...table, "n"], 1), `${others}\n\n[mcp_servers.rouse]\nn = 1`);
});

Deno.test("TOML with a table added and removed again is the same text, however it was saved", () => {
  for (
    const text of ["", "\ufeff", "a = 1", "# é", "\ufeffa = 1\r\n", "a = 1\r\nb = 2", "a = 1\n\n"]
  ) {
    assertEquals(removeToml(setToml(text, ["t", "n"], 1), ["t"]), text);
  }
  assertThrows(() => setToml("a =\u00a01", ["t", "n"], 1), SyntaxError, "line 1");
});

Deno.test("JSON with comments and trailing commas is the same text after adding and removing", () => {
  const gap = fc.constantFrom("", " ", "\n", " // c\n", "/* c */", "\n  // c\n");
  const shape = fc.constantFrom("{_}", '{_"a":1_}', '{_"a":[1,]_,_}', '\ufeff{_"a":"//"_,_"b":2_}');
  const check = (shape, gaps) => {
    let at = 0;
    const text = shape.replace(/_/g, () => gaps[at++]);
    const added = setJson(setJson(text, ["x", "k"], 1), ["y", 0], 2);
    assertEquals(getJson(added, []), { ...getJson(text, []), x: { k: 1 }, y: [2] });
    assertEquals(removeJson(removeJson(added, ["x", "k"]), ["y", 0]), text);
  };
  fc.assert(fc.property(shape, fc.array(gap, { minLength: 4, maxLength: 4 }), check), SEEDED);
  assertEquals(removeJson('{"a": 1, "b": 2}', ["a"]), '{"b": 2}');
});
