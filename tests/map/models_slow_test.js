// Schemas, checks and maps with the real CLIs.
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { allAndAny, ofType, until } from "../support/fleet.js";
import { modelTest, spawnModel } from "../support/model_fleet.js";

const SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  properties: { file: { type: ["string", "null"] } },
  required: ["file"],
  additionalProperties: false,
};

/** Answers by the CLI's own structured output, if it asks for that. */
const answer = ({ tools }, input) =>
  tools.includes("StructuredOutput")
    ? { tool: "StructuredOutput", input }
    : { say: JSON.stringify(input) };

const isNative = ({ tools, body }) => tools.includes("StructuredOutput") || !!body.text?.format;

for (const runner of ["claude", "codex", "gemini"]) {
  modelTest(
    `${runner} is told why its answer does not fit, and is never blocked`,
    async (fleet, model) => {
      await spawnModel(fleet, "a", runner, ["--max-attempts", "2"]);
      const send = (
        schema,
      ) => ["send", "a", "Which?", "--wait", "--schema", JSON.stringify(schema)];
      let isTold = false;
      model.respond = (request) => {
        isTold ||= /mend this\n.*\/file must be string/.test(request.latest);
        return answer(request, { file: isTold ? "a.c" : 7 });
      };
      assertEquals(ofType(await fleet.ok(send(SCHEMA)), "Answer")[0].data, { file: "a.c" });
      assert(allAndAny(model.requests, (it) => isNative(it) === (runner !== "gemini")));

      // Neither CLI takes this one itself.
      model.requests.length = 0;
      const other = { type: "object", unevaluatedProperties: false };
      for (let i = 0; i < 2; i++) await fleet.fails(send(other), 1, "message_dead");
      assert(allAndAny(model.requests, (it) => !isNative(it)));
      assertStringIncludes(model.requests[0].latest, JSON.stringify(other));
      await fleet.quiet();
      assertEquals((await fleet.agent("a")).state, "idle");
    },
  );
}

for (const runner of ["claude", "codex"]) {
  modelTest(
    `a map of 30 files on ${runner} outlasts its command and all owners`,
    async (fleet, model) => {
      const files = Array.from({ length: 30 }, (_, i) => `file${i}.c`);
      await spawnModel(fleet, "editor", runner);
      const asked = [];
      let hangsFrom = 12;
      model.respond = (request) => {
        const file = request.latest.match(/Review (file\S+) now/)?.[1];
        if (!file) return { say: "The summary." };
        return asked.push(file) > hangsFrom ? { hang: true } : answer(request, { file });
      };
      const args = [
        ...["map", "review", "Review {} now", "--items", fleet.write("files", files.join("\n"))],
        ...[
          "--runner",
          runner,
          "--schema",
          fleet.write("s.json", JSON.stringify(SCHEMA)),
          "--then",
          "editor",
        ],
      ];
      const first = fleet.start(args);
      await until(() => first.items.length === 12 && asked.length === 16, "midway", 240_000);
      for (const { pid } of [first, ...fleet.owners()]) Deno.kill(pid, "SIGKILL");
      await until(() => fleet.owners().length === 0);
      hangsFrom = Infinity;

      const results = await fleet.ok(args);
      assertEquals(
        results.map(({ item, data }) => `${item} ${data.file}`).sort(),
        files.map((it) => `${it} ${it}`).sort(),
      );
      const twice = asked.filter((file, i) => asked.indexOf(file) < i);
      assertEquals(twice.sort(), asked.slice(12, 16).sort());
      await fleet.quiet();
      assertEquals((await fleet.mail("editor")).map(({ answer }) => answer), ["The summary."]);
      for (const file of files) {
        assertStringIncludes(model.requests.at(-1).latest, `Item: ${file}\n{"file":"${file}"}`);
      }
    },
  );
}

modelTest("a lead maps with its own check, and names no command or file", async (fleet, model) => {
  await spawnModel(fleet, "lead", "claude", ["--check", 'echo "$ROUSE_AGENT" >>checked']);
  const input = { name: "m", template: "Read {}", item: ["a", "b"], runner: "codex", check: true };
  const calls = [{ check: "touch owned" }, { schema: "s.json" }, { item: Array(33).fill("a") }, {}];
  const said = [];
  model.respond = ({ cli, toolResult }) => {
    if (cli === "codex") return { say: "It is read." };
    if (toolResult) said.push(toolResult);
    return calls.length > 0
      ? { tool: "rouse/map", input: { ...input, ...calls.shift() } }
      : { say: "ok" };
  };
  await fleet.ok(["send", "lead", "go", "--until-done", "--wait"]);
  assertMatch(said.join("\n"), /check.*boolean[^]*schema.*JSON object[^]*limit_exceeded[^]*Queued/);
  assertMatch(model.requests.at(-1).transcript, /Item: a\nIt is read[^]*Item: b\nIt is read/);
  const checked = fleet.read("checked").trim().split("\n");
  assertEquals(checked.map((it) => it.replace(/\w{16}/, "*")), [
    "cli/lead/m/*",
    "cli/lead/m/*",
    "cli/lead",
  ]);
});

modelTest("a blocked item frees its place, and keeps its mail", async (fleet, model) => {
  model.respond = ({ latest }) => latest.includes("Do one") ? { status: 401 } : { say: "Done." };
  const args = ["map", "m", "Do {}", "--item=one", "--item=two", "--jobs=1", "--runner=claude"];
  const { code, items } = await fleet.run(args);
  assertEquals([code, items.map((it) => it.item ?? it.code)], [1, ["two", "agent_halted"]]);
  model.respond = () => ({ say: "Done." });
  await fleet.ok(["resume", "m", "--recursive"]);
  assertEquals((await fleet.ok(args)).map(({ state }) => state), ["done", "done"]);
});
