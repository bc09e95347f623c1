// An owner whose files are deleted or replaced in mid-turn.
import { assert, assertEquals, assertMatch } from "@std/assert";
import { join } from "@std/path";
import { removeTree } from "../../lib/util/files.ts";
import { awaitFile, fleetTest, types, until } from "../support/fleet.js";

const ONCE = ["--max-attempts", "1"];
const starts = (fleet) => fleet.read("starts")?.length ?? 0;
const outcome = async (fleet) => (await fleet.mail()).map((it) => [it.state, it.attempt]);

/** An agent in its first turn. A twin would fail, and with one attempt its mail would be dead. */
async function inTurn(fleet, { before = "", after = "true" } = {}) {
  const script = `${before} exec 9>turn.lock; flock -n 9 || exit 1; echo >> starts
    ${awaitFile("go")}; ${after}`;
  await fleet.spawn("a", script, ONCE);
  await fleet.ok(["send", "a", "x"]);
  await until(() => starts(fleet) === 1);
}

for (const [name, before] of [["fails", ""], ["exits 0", "trap 'exit 0' TERM;"]]) {
  fleetTest(
    `a second owner after "rm -rf locks" costs nothing, if the program ${name}`,
    async (fleet) => {
      await inTurn(fleet, { before });
      // Paused, so that the new owner ends the turn before the old one can notice anything.
      const [old] = fleet.owners();
      Deno.kill(old.pid, "SIGSTOP");
      removeTree(join(fleet.home, "locks"));
      assertEquals(types(await fleet.ok(["deliver"]))[0], "AgentSpawned");
      await until(() => starts(fleet) === 2);
      Deno.kill(old.pid, "SIGCONT");
      await until(() => !fleet.owners().some(({ pid }) => pid === old.pid));
      fleet.write("go");
      await fleet.quiet();
      assertEquals(await outcome(fleet), [["done", 2]]);
    },
  );
}

fleetTest("a turn that is killed just after its lock went is not a failure", async (fleet) => {
  await fleet.spawn(
    "a",
    `[ -e again ] && exit; touch again; rm -r "$ROUSE_HOME/locks"; exit 1`,
    ONCE,
  );
  await fleet.ok(["send", "a", "x", "--wait"]);
  assertEquals(await outcome(fleet), [["done", 2]]);
});

for (const directory of ["locks", "bin"]) {
  fleetTest(`an owner mends a deleted ${directory}/ by itself`, async (fleet) => {
    await inTurn(fleet, { after: "rouse whoami" });
    removeTree(join(fleet.home, directory));
    await until(() => starts(fleet) === 2);
    assertMatch((await fleet.agent("a")).last_turn.reason, /was deleted or replaced/);
    assertEquals(types(await fleet.ok(["deliver"]))[0], "AgentActive");
    fleet.write("go");
    await fleet.quiet();
    assertEquals(await outcome(fleet), [["done", 2]]);
  });
}

fleetTest("nothing runs on after the state directory is deleted", async (fleet) => {
  await inTurn(fleet);
  await fleet.ok(["send", "a", "y"]);
  removeTree(fleet.home);
  await fleet.quiet();
  assertEquals([starts(fleet), await fleet.ok(["list"])], [1, []]);
});

fleetTest("after a restore, the mail of the backup runs with no further command", async (fleet) => {
  await fleet.spawn("a", `cat >> got; echo >> starts; ${awaitFile("go")}`, ONCE);
  await fleet.ok(["enqueue", "a", "saved"]);
  const store = join(fleet.home, "rouse.db");
  Deno.copyFileSync(store, fleet.path("backup"));
  await fleet.ok(["send", "a", "later"]);
  await until(() => starts(fleet) === 1);
  const [old] = fleet.owners();
  Deno.kill(old.pid, "SIGSTOP");
  for (const suffix of ["-wal", "-shm"]) Deno.removeSync(store + suffix);
  Deno.renameSync(fleet.path("backup"), store);
  assertEquals(types(await fleet.ok(["deliver"]))[0], "AgentActive");
  Deno.kill(old.pid, "SIGCONT");
  await until(() => starts(fleet) === 2);
  fleet.write("go");
  await fleet.quiet();
  assertEquals((await fleet.mail()).map((it) => [it.text, it.state]), [["saved", "done"]]);
  assert((await fleet.ok(["doctor"])).length > 0);
});
