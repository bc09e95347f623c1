import { assert, assertEquals } from "@std/assert";
import { join } from "@std/path";
import { awaitFile, fleetTest, MARKER, ofType, types, until } from "../support/fleet.js";
import { copySource } from "../support/source.js";

const range = (n) => Array.from({ length: n }, (_, i) => i);

fleetTest("20 deliveries at once spawn each agent exactly once", async (fleet) => {
  const names = ["a", "b", "c"];
  for (const name of names) {
    await fleet.spawn(name, `echo turn >>${name}.log; ${awaitFile("go")}`);
    await fleet.ok(["enqueue", name, "x"]);
  }
  const runs = await Promise.all(range(20).map(() => fleet.ok(["deliver"])));
  for (const items of runs) assertEquals([items.length, items.at(-1)], [4, MARKER]);
  const spawned = ofType(runs.flat(), "AgentSpawned").map((it) => it.agent_instance_hierarchy);
  assertEquals(spawned.sort(), ["cli/a", "cli/b", "cli/c"]);
  assertEquals(ofType(runs.flat(), "AgentActive").length, 57);
  fleet.write("go");
  await fleet.quiet();
  for (const name of names) assertEquals(fleet.read(`${name}.log`), "turn\n");
});

fleetTest("racing senders and observers lose, double and reorder nothing", async (fleet) => {
  await fleet.spawn("a", "mkdir busy || touch twins; cat >>seen; rmdir busy", [
    "--batch-size",
    "3",
  ]);
  let sending = true;
  const observers = ["ls", "deliver"].map(async (command) => {
    while (sending) await fleet.ok([command]);
  });
  const sent = await Promise.all(
    range(4).map(async (sender) => {
      const ids = [];
      for (const n of range(10)) {
        ids.push((await fleet.ok(["send", "cli/a", `${n}`, "--as", `s${sender}`]))[0].id);
      }
      return ids;
    }),
  ).finally(() => sending = false);
  await Promise.all(observers);
  await fleet.quiet();

  const seen = fleet.read("seen").trim().split("\n").map((line) => JSON.parse(line));
  assertEquals(seen.map(({ id }) => id), sent.flat().sort((a, b) => a - b));
  for (const sender of range(4)) {
    const own = seen.filter(({ from }) => from === `cli/s${sender}`);
    assertEquals(
      own.map(({ text, attempt }) => [text, attempt]),
      range(10).map((n) => [`${n}`, 1]),
    );
  }
  assertEquals(fleet.read("twins"), null);
  assertEquals(await fleet.ok(["queue", "list"]), []);
});

fleetTest("senders that race to create the store all get through", async (fleet) => {
  await Promise.all(range(8).map((n) => fleet.ok(["enqueue", "cli", `${n}`])));
  assertEquals((await fleet.mail()).map(({ text }) => +text).sort(), range(8));
});

/**
 * Sends a message between an owner's last look at the queue and its release of the lock, in a copy of
 * the source that holds this window open. Returns what became of that message.
 */
async function sendIntoTheWindow(fleet, { secondLook }) {
  const copy = copySource(fleet);
  const edit = (file, pattern, replacement) => {
    const path = join(copy, "lib/delivery", file);
    const source = Deno.readTextFileSync(path);
    assert(pattern.test(source), `The owner's loop no longer has ${pattern}. Update this test.`);
    Deno.writeTextFileSync(path, source.replace(pattern, replacement));
  };
  const [open, close] = ["open", "close"].map((name) => JSON.stringify(fleet.path(name)));
  edit(
    "owner.ts",
    /while \(.*this\.#step\(.*\);/,
    `$&
    Deno.writeTextFileSync(${open}, "");
    while (!await Deno.stat(${close}).catch(() => null)) await new Promise((go) => setTimeout(go, 10));`,
  );
  if (!secondLook) edit("agent_lock.ts", /ending\.aborted \? null/, "true ? null");

  await fleet.spawn("a", "true");
  await fleet.ok(["send", "a", "first"], { program: [join(copy, "bin/rouse")] });
  await until(() => fleet.read("open") !== null);
  assertEquals(types(await fleet.ok(["send", "a", "second"])), ["Queued", "AgentActive"]);
  fleet.write("close");
  await fleet.quiet();
  return (await fleet.mail()).map(({ state }) => state);
}

fleetTest("the second look runs mail that came as the owner was leaving", async (fleet) => {
  assertEquals(await sendIntoTheWindow(fleet, { secondLook: true }), ["done", "done"]);
});

fleetTest("without the second look, that wake-up is lost", async (fleet) => {
  assertEquals(await sendIntoTheWindow(fleet, { secondLook: false }), ["done", "pending"]);
});
