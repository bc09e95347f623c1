// The released rouse, taken from git history, and then today's on the same store.
import { assert, assertEquals, assertMatch, assertNotEquals } from "@std/assert";
import { join } from "@std/path";
import { DatabaseSync } from "node:sqlite";
import { isDeepStrictEqual } from "node:util";
import { awaitFile, Fleet, ofType, PATH, ROOT, until } from "./support/fleet.js";
import { server } from "./support/hosts.js";
import { ask, useModel } from "./support/model_fleet.js";
import { MockModel } from "./support/models/mod.ts";
import { NO_POSTGRES } from "./support/postgres.js";

const RELEASE = "c46d3a07077ea69aaffc092afa26979d4e798a4d";
// One place for all these tests, so that Deno translates its TypeScript once.
const INSTALLED = Deno.makeTempDirSync({ prefix: "rouse-release-" });
addEventListener("unload", () => Deno.removeSync(INSTALLED, { recursive: true }));
const OLD = { program: [join(INSTALLED, "bin/rouse")] };

const succeeds = (script) =>
  new Deno.Command("/bin/sh", {
    args: ["-c", script, "sh", RELEASE, INSTALLED],
    cwd: ROOT,
    clearEnv: true,
    env: { PATH },
  }).outputSync().success;
const NO_HISTORY = !succeeds('git cat-file -e "$1"');

/** Today's program takes the release's place, where old owners and their agents will look for it. */
function upgrade() {
  const today = JSON.stringify(join(ROOT, "dist/cli.js"));
  Deno.writeTextFileSync(join(INSTALLED, "cli.ts"), `import ${today};`);
}

/** A test on each store, with the release installed. It runs from source: its bundler is not here. */
function upgradeTest(name, body) {
  for (const store of ["SQLite", "PostgreSQL"]) {
    const ignore = NO_HISTORY || (store === "PostgreSQL" && NO_POSTGRES);
    Deno.test(`${store}: ${name}`, { ignore }, async () => {
      assert(succeeds(`ln -sfn "$PWD/node_modules" "$2/node_modules" &&
        git archive "$1" bin lib schemas offline cli.ts deno.json package.json | tar -x -C "$2"`));
      await using fleet = new Fleet();
      if (store === "PostgreSQL") fleet.env.ROUSE_STORE = server.url(await server.database());
      await body(fleet, (args) => fleet.ok(args, OLD));
    });
  }
}

upgradeTest("all that the release stored carries on", async (fleet, old) => {
  await using model = new MockModel();
  useModel(fleet, model);
  await old([
    "spawn",
    "worker",
    "--max-attempts=1",
    "--batch-size=1",
    "--",
    "sh",
    "-c",
    `
    mail=$(cat); case $mail in *poison*) [ -e cured ] || exit 1; esac
    printf '%s\\n' "$mail" >> handed
    echo '{"type":"continuation","continuation":"'$ROUSE_CONTINUATION'x"}'`,
  ]);
  await old(["send", "worker", "done é", "--id", "token", "--wait"]);
  assertEquals((await fleet.run(["send", "worker", "poison", "--wait"], OLD)).code, 1);
  await old(["spawn", "model", "--runner", "claude"]);
  model.script({ say: "answer one" }, { say: "answer two" });
  assertEquals(await ask(fleet, "model", "question one", OLD), "answer one");
  await fleet.quiet();
  await old(["spawn", "cut", "--", "sh", "-c", `! grep -q 'attempt":1' || kill -KILL $PPID`]);
  await old(["enqueue", "cut", "cut short"]);
  assertEquals((await fleet.run(["deliver", "--stream"], OLD)).signal, "SIGKILL");
  await old(["enqueue", "worker", "pending", "--key", "k"]);
  await old(["enqueue", "worker", "vouched", "--verified"]);
  await old(["claims", "acquire", "src"]);
  await old(["limits", "set", "running=3"]);
  const views = [["queue", "list", "--state", "all"], ["claims", "list"], ["limits"], [
    "verify-ledger",
  ]];
  const before = await Promise.all(views.map(old));
  const states = before[0].map(({ state }) => state).join(" ");
  assertEquals(states, "done dead pending done in_turn pending pending");

  // Today's items may have more fields, and there may be more limits.
  for (const [i, view] of views.entries()) {
    const after = await fleet.ok(view);
    const isKept = (item) => after.some((it) => isDeepStrictEqual(it, { ...it, ...item }));
    assert(before[i].length > 0);
    assertEquals(before[i].filter((item) => !isKept(item)), [], JSON.stringify(after));
  }
  await fleet.fails(["list"], 1, "store_too_new", OLD);
  await fleet.fails(["claims", "acquire", "src/a", "--as", "worker"], 1, "claim_conflict");
  const [first, dead] = before[0];
  assertEquals((await fleet.ok(["enqueue", "worker", "done é", "--id", "token"]))[0].id, first.id);
  await fleet.ok(["enqueue", "worker", "replacement", "--key", "k"]);
  fleet.write("cured");
  await fleet.ok(["queue", "retry", dead.id]);
  await fleet.ok(["wait"]);

  const handed = fleet.read("handed").trim().split("\n").map((line) => JSON.parse(line));
  assertEquals(handed.map(({ text }) => text).sort(), [
    "done é",
    "poison",
    "replacement",
    "vouched",
  ]);
  assertEquals(handed.filter(({ verified }) => verified).map(({ text }) => text), ["vouched"]);
  assertEquals((await fleet.agent("worker")).continuation, "xxxx");
  assertEquals((await fleet.mail("cut")).map(({ state, attempt }) => [state, attempt]), [[
    "done",
    2,
  ]]);
  assertEquals(await ask(fleet, "model", "question two"), "answer two");
  assertMatch(model.requests.at(-1).transcript, /question one[^]*answer one[^]*question two/);
  assertEquals(ofType(await fleet.ok(["logs", "model"]), "Text").length, 2);
});

/** The agent `a` records its mail with its owner's pid. Until "go" exists, it then runs `script`. */
function spawnRecorder(old, script) {
  const record = `sed "s/^{/{\\"owner\\":$PPID,/" >> handed; [ -e go ] || { ${script}; }
    echo 1`;
  return old(["spawn", "a", "--batch-size=1", "--", "sh", "-c", record]);
}

/** Leaves an owner of the release in a turn of `a`, until the file "go" exists. Returns its pid. */
async function oldOwnerInTurn(fleet, old, then) {
  await spawnRecorder(old, `${awaitFile("go")}; ${then}`);
  await old(["send", "a", "first"]);
  await until(() => fleet.read("handed"));
  await old(["enqueue", "a", "queued before"]);
  upgrade();
  return handedOver(fleet)[0].owner;
}

const handedOver = (fleet) => fleet.read("handed").trim().split("\n").map((it) => JSON.parse(it));

/** Lets the turn end, and with no command that could wake anyone, sees these done, each once. */
async function assertDoneOnce(fleet, texts) {
  fleet.write("go");
  await fleet.quiet();
  const once = (mail) => mail.map(({ text, attempt }) => [text, attempt]).sort();
  const expected = texts.map((text) => [text, 1]).sort();
  assertEquals(once(handedOver(fleet)), expected);
  assertEquals(once((await fleet.mail("a")).filter(({ state }) => state === "done")), expected);
}

upgradeTest("an owner of the release that is still running loses nothing", async (fleet, old) => {
  const owner = await oldOwnerInTurn(fleet, old, "rouse enqueue cli 'from the old turn'");
  assertEquals((await fleet.ok(["send", "a", "sent after"])).at(-1).type, "AgentActive");
  await assertDoneOnce(fleet, ["first", "queued before", "sent after"]);
  assertEquals(handedOver(fleet).map((it) => it.owner), [owner, owner, owner]);
  assertEquals((await fleet.ok(["inbox"])).map(({ text }) => text), ["from the old turn"]);
});

const NEW_OPTIONS = [["--until-done"], ["--in", "1ms"], ["--after", "1"], ["--schema", "{}"]];

for (const option of NEW_OPTIONS) {
  upgradeTest(
    `an owner of the release never takes mail sent with ${option[0]}`,
    async (fleet, old) => {
      // What a turn reads from its inbox is settled by that turn's owner.
      const inbox = `rouse inbox | sed "s/^{/{\\"owner\\":$PPID,/" | grep '"Message"' >> handed; :`;
      const owner = await oldOwnerInTurn(fleet, old, inbox);
      await fleet.ok(["send", "a", "new", ...option]);
      await assertDoneOnce(fleet, ["first", "queued before", "new"]);
      assertNotEquals(handedOver(fleet).find(({ text }) => text === "new").owner, owner);
    },
  );
}

upgradeTest(
  "an owner of the release starts no turn once the agent has a --check",
  async (fleet, old) => {
    const owner = await oldOwnerInTurn(fleet, old, ":");
    await fleet.ok(["update", "a", "--check", "touch checked"]);
    await assertDoneOnce(fleet, ["first", "queued before"]);
    assertNotEquals(handedOver(fleet)[1].owner, owner);
    assertEquals(fleet.read("checked"), "");
  },
);

/** How many commands are waiting from inside a turn. */
async function waitsIn({ env, home }) {
  const query = "SELECT * FROM waits";
  if (env.ROUSE_STORE) return (await server.query(env.ROUSE_STORE.split("/").at(-1), query)).length;
  using db = new DatabaseSync(join(home, "rouse.db"), { timeout: 5000 });
  return db.prepare(query).all().length;
}

upgradeTest(
  "the release's inbox --wait takes no such mail into an old turn",
  async (fleet, old) => {
    await spawnRecorder(old, "rouse inbox --wait >inbox; touch go");
    await old(["send", "a", "first"]);
    await until(() => waitsIn(fleet));
    upgrade();
    await fleet.ok(["send", "a", "new", "--until-done"]);
    await until(() => fleet.read("go") !== null);
    assertMatch(fleet.read("inbox"), /this_message_needs_a_newer_rouse/);
    await assertDoneOnce(fleet, ["first", "new"]);
    const [first, second] = handedOver(fleet);
    assertNotEquals(first.owner, second.owner);
  },
);
