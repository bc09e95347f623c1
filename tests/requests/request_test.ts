import { assert, assertEquals } from "@std/assert";
import * as fc from "fast-check";
import { requestFields } from "../../lib/requests/command.ts";
import { loadCommands } from "../../lib/commands/table.ts";
import { object } from "../../schemas/fields.ts";
import { schemaOf } from "../../schemas/requests.ts";

const NEAR = [
  ...[
    undefined,
    null,
    true,
    0,
    1,
    -1,
    1.5,
    2 ** 53,
    NaN,
    Infinity,
    "",
    "a",
    "a\0",
    "5m",
    "5 m",
    "x".repeat(257),
  ],
  ...["K=V", "edit", "claude", "all", "bash", [], ["a"], ["K=V"], [""], [1], [undefined], {}, {
    other: 1,
  }],
  ...[{ stream_spawns: true }, { stream_spawns: null }, { stream_spawns: "yes" }],
];

Deno.test("the quick check accepts exactly the requests that each command's schema does", async () => {
  for (const [path, command] of await loadCommands()) {
    const fields = requestFields(path, command);
    const [quick, schema] = [object(fields), schemaOf(fields)];
    const least = Object.fromEntries(
      Object.entries(fields).filter(([, { required }]) => required).map((
        [key, { rule }],
      ) => [key, [path, ...NEAR].find(rule.fits)]),
    );
    assert(schema.safeParse(least).success, path);
    const agree = (request) =>
      assertEquals(quick.fits(request), schema.safeParse(request).success, Deno.inspect(request));
    const keys = [...Object.keys(fields), "unknown"];
    for (const key of keys) for (const value of NEAR) agree({ ...least, [key]: value });
    const changes = fc.dictionary(
      fc.constantFrom(...keys),
      fc.oneof(fc.constantFrom(...NEAR), fc.jsonValue()),
      { maxKeys: 3 },
    );
    fc.assert(fc.property(changes, (change) => agree({ ...least, ...change })), {
      seed: 1,
      numRuns: 30,
    });
    NEAR.forEach(agree);
  }
});
