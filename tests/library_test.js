// The library, in this very process and under Node: its example, and letting go of everything when cancelled.
import { assert, assertEquals, assertRejects } from "@std/assert";
import { join } from "@std/path";
import { attempt, namesIn } from "../lib/util/files.ts";
import { findProgram } from "../lib/process/programs.ts";
import { execute } from "../mod.ts";
import { fleetTest, ROOT, until } from "./support/fleet.js";

const STREAM = { path_type: "agents/queue/deliver", dangerous_advanced: { stream_spawns: true } };

/** The files under the state directory that this process has open, where the system tells. */
const openFiles = (fleet) =>
  namesIn("/proc/self/fd").map((fd) => attempt(() => Deno.readLinkSync(`/proc/self/fd/${fd}`)))
    .filter((path) => path?.startsWith(fleet.home));

async function assertReleased(fleet) {
  assertEquals([fleet.processes(), openFiles(fleet), namesIn(join(fleet.home, "runs"))], [
    [],
    [],
    [],
  ]);
  const { state, pending, last_turn } = await fleet.agent("a");
  assertEquals([state, pending, last_turn.outcome], ["idle", 1, "interrupted"]);
}

async function busyAgent(fleet) {
  await fleet.spawn("a", "echo started; sleep 600");
  await fleet.ok(["enqueue", "a", "hi"]);
}

fleetTest("leaving the loop of a delivery ends its turn and releases everything", async (fleet) => {
  await busyAgent(fleet);
  for await (const item of execute(STREAM, { env: fleet.env })) {
    if (item.value?.text !== "started") continue;
    assert(fleet.processes().length > 0);
    break;
  }
  await assertReleased(fleet);
});

fleetTest("an abort ends a watching delivery, and its reason is thrown", async (fleet) => {
  await busyAgent(fleet);
  const abort = new AbortController();
  const delivery = async () => {
    for await (
      const item of execute({ ...STREAM, watch: true }, { env: fleet.env, signal: abort.signal })
    ) {
      if (item.value?.text === "started") abort.abort(new Error("enough"));
    }
  };
  await assertRejects(delivery, Error, "enough");
  await assertReleased(fleet);
});

fleetTest("an abort ends a wait that has yielded nothing yet", async (fleet) => {
  const abort = new AbortController();
  const waiting = execute({ path_type: "agents/queue/read", wait: true }, {
    env: fleet.env,
    signal: abort.signal,
  }).next();
  await until(() => attempt(() => Deno.statSync(join(fleet.home, "rouse.db-wal"))));
  abort.abort(new Error("enough"));
  await assertRejects(() => waiting, Error, "enough");
  assertEquals(openFiles(fleet), []);
});

fleetTest("leaving the loop of a default-mode watch ends the detached watcher", async (fleet) => {
  const request = { path_type: "agents/queue/deliver", watch: true };
  for await (const _marker of execute(request, { env: fleet.env })) {
    assertEquals(fleet.owners().length, 1);
    break;
  }
  await fleet.quiet();
});

fleetTest("the example program runs", async (fleet) => {
  const program = [join(ROOT, "scripts", "deno"), "run", "--allow-all"];
  const { code, stdout, stderr } = await fleet.run([join(ROOT, "examples", "library.ts")], {
    program,
    cwd: ROOT,
    parse: false,
  });
  assertEquals(code, 0, stderr);
  assertEquals(stdout.trim().split("\n").sort(), [
    "cli/docs ended ok: 3 done",
    "cli/lint ended ok: 1 done",
    "cli/test ended ok: 2 done",
  ]);
});

const NODE = findProgram("node", Deno.env.get("PATH"), "/");

/** Starts a Node program that has the library's exports, and `print`. */
function startNode(fleet, body) {
  const library = JSON.stringify(join(ROOT, "dist/node.js"));
  const file = fleet.write(
    "app.mjs",
    `import { execute, executeJq, itemSchemas, schemas } from ${library};
    const print = (value) => console.log(JSON.stringify(value));
    const STREAM = ${JSON.stringify(STREAM)};
    ${body}`,
  );
  return fleet.start([], { program: [NODE, file] });
}

async function runNode(fleet, body) {
  const { code, items, stderr } = await startNode(fleet, body).done;
  assertEquals([code, stderr], [0, ""]);
  return items;
}

fleetTest("under Node, requests give the same items, errors and text", async (fleet) => {
  const [queued, length, report, typo, missing, valid] = await runNode(
    fleet,
    `const text = "é\\u2028\\r".repeat(100_000);
    for await (const item of execute({ path_type: "agents/enqueue", to: "cli", text })) print(item);
    for await (const item of executeJq({ path_type: "agents/queue/read" }, ".text")) print(item === text);
    for await (const item of execute({ path_type: "top", once: true })) print(item);
    for await (const item of execute({ path_type: "agents/mesage" })) print(item);
    for await (const item of execute({ path_type: "whoami" }, { program: ["/nowhere"] })) print(item);
    print([schemas.whoami.request.safeParse({ path_type: "whoami", to: "a" }).success,
      itemSchemas.Item.safeParse("AllAgentsActive").success]);`,
  );
  assertEquals([queued.type, length, typeof report], ["Queued", true, "string"]);
  assertEquals([typo], await Array.fromAsync(execute({ path_type: "agents/mesage" }, { env: {} })));
  assertEquals([missing.code, missing.fatal, valid], ["no_cli", true, [false, true]]);
});

const ENDINGS = {
  "leaving the loop": ["break", []],
  "an abort": ['abort.abort(new Error("enough"))', ["enough"]],
};

for (const [name, [ending, thrown]] of Object.entries(ENDINGS)) {
  fleetTest(`under Node, ${name} releases everything before the program goes on`, async (fleet) => {
    await busyAgent(fleet);
    const items = await runNode(
      fleet,
      `const abort = new AbortController();
      try {
        for await (const item of execute(STREAM, abort)) if (item.value?.text === "started") ${ending};
      } catch (error) {
        print(error.message);
      }
      process.exit();`,
    );
    assertEquals(items, thrown);
    await assertReleased(fleet);
  });
}

fleetTest("under Node, a killed program leaves no command running", async (fleet) => {
  await busyAgent(fleet);
  const app = startNode(
    fleet,
    "for await (const it of execute({ ...STREAM, watch: true })) print(it);",
  );
  await app.sees(({ text }) => text === "started");
  app.kill();
  await fleet.quiet();
  await assertReleased(fleet);
});

fleetTest("under Node, a killed CLI is a fatal error item", async (fleet) => {
  await fleet.spawn("a", "kill -KILL $PPID");
  await fleet.ok(["enqueue", "a", "hi"]);
  const items = await runNode(fleet, "for await (const it of execute(STREAM)) print(it);");
  assertEquals([items.at(-1).code, items.at(-1).fatal], ["interrupted", true]);
});
