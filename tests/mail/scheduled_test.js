import { assert, assertEquals, assertMatch } from "@std/assert";
import { awaitFile, fleetTest, ofType, types, until } from "../support/fleet.js";

fleetTest(
  "one sleeper, without the sender's variables, fires timed mail and leaves",
  async (fleet) => {
    await fleet.spawn("a", 'cat >/dev/null; echo "ran $SECRET" >> log');
    const [far] = await fleet.ok(["enqueue", "a", "far", "--in", "1h"], { env: { SECRET: "s" } });
    const [first] = fleet.processes();
    assertEquals((await fleet.agent("a")).next_due_at, far.due_at);
    Deno.kill(first.pid, "SIGKILL");
    await fleet.quiet();
    assertEquals(types(await fleet.ok(["wait"], { env: { SECRET: "s" } })), ["AgentIdle"]);
    assertEquals(fleet.processes().length, 1);
    await fleet.ok(["enqueue", "a", "soon", "--in", "1s"], { env: { SECRET: "s" } });
    assertEquals(await until(() => fleet.read("log")), "ran \n");
    await fleet.ok(["queue", "delete", far.id]);
    await fleet.quiet();
  },
);

fleetTest("a join gets its inputs, and a wait on one that cannot go on ends", async (fleet) => {
  await fleet.spawn("a", "! grep -q poison && echo fine", [
    "--max-attempts",
    "1",
    "--batch-size",
    "1",
  ]);
  await fleet.spawn("sum", "cat > inputs");
  const lines = [{ to: "a", text: "good" }, { to: "sum", text: "sum", after: [1] }];
  await fleet.ok(["enqueue", "--batch", "-"], {
    input: lines.map((it) => JSON.stringify(it)).join("\n"),
  });
  await fleet.ok(["wait", "sum"]);
  assertEquals(JSON.parse(fleet.read("inputs")).inputs, [
    { id: "1", agent_instance_hierarchy: "cli/a", state: "done", answer: "fine" },
  ]);
  const [{ id }] = await fleet.ok(["enqueue", "a", "poison"]);
  await fleet.fails(["send", "sum", "x", "--after", id, "--wait"], 1, "input_failed");
});

fleetTest("enqueue wakes for a join or a time that is due already", async (fleet) => {
  await fleet.spawn("a", "cat >/dev/null; echo ran >> log");
  await fleet.ok(["send", "a", "input", "--wait"]);
  for (const flags of [["--after", "1"], ["--at", "2020-01-01T00:00Z"], []]) {
    await fleet.quiet();
    await fleet.ok(["enqueue", "a", "x", ...flags]);
  }
  await fleet.quiet();
  assertEquals(fleet.read("log"), "ran\n".repeat(3));
});

fleetTest("--interrupt ends the running turn", async (fleet) => {
  await fleet.spawn("a", `wc -l > count; [ -e began ] || { : > began; ${awaitFile("never")}; }`, [
    "--batch-size",
    "1",
  ]);
  await fleet.ok(["send", "a", "slow"]);
  await until(() => fleet.read("began") !== null);
  await fleet.fails(["send", "../a", "x", "--interrupt", "--as", "b"], 3, "not_permitted");
  await fleet.ok(["send", "a", "now", "--interrupt", "--wait"]);
  assertEquals(fleet.read("count").trim(), "2");
});

fleetTest("a question parks its mail with nothing running, until the reply", async (fleet) => {
  await fleet.spawn("a", `grep -q '"about"' && echo final || rouse ask "Which?" >/dev/null`);
  await fleet.spawn("pager", "cat >> paged");
  await fleet.ok(["alerts", "--to", "pager"]);
  await fleet.ok(["send", "a", "work"]);
  await fleet.quiet();
  assertMatch(JSON.parse(fleet.read("paged")).text, /cli\/a asks: Which\?/);
  const [question] = await fleet.ok(["questions"]);
  assert((await fleet.agent("a")).reason.includes(`question ${question.id}`));
  await fleet.fails(["wait"], 1, "open_question");
  const waiting = fleet.start(["queue", "open", "1", "--wait"]);
  await waiting.sees((it) => it.code === "open_question");
  const stranger = { env: { AI_AGENT: "x", ROUSE_AGENT: "cli/b" } };
  await fleet.fails(["reply", question.id, "Mine"], 3, "not_permitted", stranger);
  await fleet.fails(["alerts", "--off"], 3, "person_required", stranger);
  await fleet.ok(["reply", question.id, "This one"]);
  const { items, code } = await waiting.done;
  assertEquals([code, ofType(items, "error").length, items.at(-1).answer], [0, 1, "final"]);
  await fleet.fails(["ask", "Me?"], 3, "not_in_turn");
});
