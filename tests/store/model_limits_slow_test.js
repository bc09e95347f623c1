// The limits that count only models, with the real Claude Code.
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { ask, modelTest, spawnModel } from "../support/model_fleet.js";
import { ofType, until } from "../support/fleet.js";
import { used, waiting } from "../support/slots.js";

modelTest(
  "with running=1, a model waits in line, and one that delegates steps aside",
  async (fleet, model) => {
    await fleet.ok(["limits", "set", "running=1"]);
    for (const name of ["lead", "lead/worker", "other"]) {
      await spawnModel(fleet, name, "claude", ["--permissions", "full"]);
    }
    const proceed = Promise.withResolvers();
    model.script(
      () => proceed.promise,
      { say: "other is done" },
      { say: "worker is done" },
      ({ toolResult }) => ({ say: toolResult }),
    );
    const answer = ask(fleet, "lead", "Delegate");
    await until(() => model.requests.length === 1);
    await fleet.ok(["send", "other", "Work"]);
    await waiting(fleet, "other");
    assertEquals([await used(fleet, "running"), model.requests.length], [1, 1]);
    // Commands have slots of their own.
    await fleet.ok(["spawn", "command", "go", "--wait", "--", "true"]);
    proceed.resolve({ shell: "rouse send worker Work --wait --jq .text --raw" });
    assertStringIncludes(await answer, "worker is done");
  },
);

modelTest(
  "a model past its turns for the hour waits until the first is an hour old",
  async (fleet) => {
    await fleet.ok(["limits", "set", "turns_per_hour=1"]);
    await spawnModel(fleet, "a", "claude");
    await ask(fleet, "a", "one");
    await fleet.ok(["send", "a", "two"]);
    const { waiting: { until: at, detail }, last_turn } = await waiting(fleet, "a", "rate_limit");
    assertEquals(Date.parse(at) - Date.parse(last_turn.started_at), 3_600_000);
    assertStringIncludes(detail, '"turns_per_hour" of 1');
    await fleet.spawn("command", "true");
    for (const text of ["one", "two"]) await fleet.ok(["send", "command", text, "--wait"]);

    await fleet.ok(["limits", "set", "turns_per_hour=2"]);
    await fleet.ok(["wait"]);
    assertEquals((await fleet.agent("a")).turns, 2);
  },
);

for (const [key, limit] of [["tokens_per_day", "1"], ["usd_per_day", "0.000001"]]) {
  modelTest(`${key} holds every model's mail until a person resumes`, async (fleet, model) => {
    await fleet.ok(["limits", "set", `${key}=${limit}`]);
    for (const name of ["spender", "a"]) await spawnModel(fleet, name, "claude");
    await ask(fleet, "spender", "one");
    const { usage } = await fleet.agent("spender");
    const spent = key === "usd_per_day" ? usage.cost_usd : usage.input_tokens + usage.output_tokens;
    await fleet.ok(["remove", "spender"]);
    assert(spent > 0);
    assertEquals(await used(fleet, key), spent);

    const held = await fleet.fails(["send", "a", "two", "--wait"], 1, "agent_halted");
    assertStringIncludes(held.message, key);
    await fleet.ok(["send", "a", "three"]);
    await fleet.ok(["spawn", "command", "go", "--wait", "--", "true"]);
    const report = (await fleet.run(["top", "--once"], { parse: false })).stdout;
    assertMatch(report, new RegExp(`! cli/a is blocked.*${key}`));
    assertEquals([model.requests.length, ofType(await fleet.ok(["inbox"]), "Message").length], [
      1,
      1,
    ]);

    await fleet.ok(["resume", "a"]);
    await fleet.ok(["wait"]);
    assertMatch(model.requests[1].latest, /two[^]*three/);
    // The resume was for that mail alone.
    await fleet.fails(["send", "a", "four", "--wait"], 1, "agent_halted");
  });
}
