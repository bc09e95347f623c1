// A machine that runs short of something, and a store that cannot be trusted.
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { join } from "@std/path";
import { DatabaseSync } from "node:sqlite";
import { attempt, namesIn } from "../../lib/util/files.ts";
import { enqueue, handedOver, HELD, processIn } from "../support/crashing.js";
import {
  allAndAny,
  awaitFile,
  fleetTest,
  ofType,
  PATH,
  ROUSE,
  until,
  values,
} from "../support/fleet.js";

const UNSHARE = ["unshare", "--map-root-user", "--mount"];
const canMount = attempt(() =>
  new Deno.Command(UNSHARE[0], {
    args: [...UNSHARE.slice(1), "mount", "-t", "tmpfs", "none", "/tmp"],
    ...{ env: { PATH }, clearEnv: true },
  }).outputSync().success
);

/** Puts the state directory on a small disk in a mount namespace, where `options` runs commands. */
async function smallDisk(fleet) {
  Deno.mkdirSync(fleet.home);
  const script = 'mount -t tmpfs -o size=4m,mode=700 none "$ROUSE_HOME" && echo $$ >disk && ' +
    "exec sleep 600";
  fleet.start([], { program: [...UNSHARE, "sh", "-c", script] });
  const { pid } = await processIn(fleet, "disk");
  const enter = ["nsenter", `--target=${pid}`, "--user", "--mount", "--preserve-credentials"];
  const filler = `/proc/${pid}/root${fleet.home}/filler`;
  return {
    options: { program: [...enter, `--wd=${fleet.dir}`, ROUSE] },
    fill: () => attempt(() => Deno.writeFileSync(filler, new Uint8Array(8 << 20))),
    free: () => Deno.removeSync(filler),
  };
}

fleetTest(
  "on a full disk nothing is acknowledged, and all goes on once there is room",
  async (fleet) => {
    const { options, fill, free } = await smallDisk(fleet);
    const refused = async () => {
      const input = "x".repeat(200_000);
      const { code, items } = await fleet.run(["enqueue", "a", "--file", "-"], {
        ...options,
        input,
      });
      assertEquals([code, items.map((item) => item.type)], [1, ["error"]]);
      assertStringIncludes(items[0].message, "space");
    };
    const script = `${HELD}; seq 10000; echo >finished`;
    await fleet.ok(["spawn", "a", "--max-attempts", "1", "--", "sh", "-c", script], options);
    // Once with the store closed, and once under an owner that has a turn to close.
    fill();
    await refused();
    free();
    await fleet.ok(["send", "a", "kept"], options);
    await processIn(fleet, "pid");
    await fleet.ok(["enqueue", "a", "next"], options);
    fill();
    await refused();
    fleet.write("go");
    await until(() => fleet.read("finished"));
    await refused();
    free();
    await until(() => fleet.owners().length === 0);

    const mail = await fleet.ok(["queue", "list", "--state", "all"], options);
    assertEquals(mail.map(({ text, state }) => [text, state]), [["kept", "done"], [
      "next",
      "done",
    ]]);
    assertEquals(handedOver(fleet), ["kept#1", "next#1"]);
    assert(allAndAny(await fleet.ok(["doctor"], options), (check) => check.ok));
    assertEquals(ofType(await fleet.ok(["logs", "a"], options), "TurnEnded").length, 2);
  },
  { ignore: !canMount },
);

fleetTest("a busy database delays a sender and a turn's end, and loses neither", async (fleet) => {
  await fleet.spawn("a", `${HELD}; echo >finished`, ["first"]);
  await processIn(fleet, "pid");
  const db = new DatabaseSync(join(fleet.home, "rouse.db"));
  db.exec("PRAGMA busy_timeout = 10000; BEGIN IMMEDIATE");
  fleet.write("go");
  const patient = fleet.start(["send", "a", "second"]);
  await until(() => fleet.read("finished"));
  const hasty = await fleet.run(["enqueue", "a", "never", "--timeout", "1s"]);
  assertEquals([hasty.code, hasty.items.map((item) => item.code)], [124, ["timeout"]]);
  assertEquals([(await fleet.agent("a")).in_turn, patient.items], [1, []]);
  db.exec("COMMIT");
  db.close();
  assertEquals((await patient.done).code, 0);
  await fleet.quiet();
  assertEquals(handedOver(fleet), ["first#1", "second#1"]);
});

fleetTest(
  "with too few descriptors each agent is run or reported, and no message dies",
  async (fleet) => {
    const names = Array.from({ length: 30 }, (_, n) => `a${n}`);
    for (const name of names) {
      await fleet.spawn(name, "cat >>got", ["--max-attempts", "1", "--retry-delay", "0"]);
    }
    for (const limit of [48, 80]) {
      fleet.write("got");
      const input = names.map((to) => `${JSON.stringify({ to, text: to })}\n`).join("");
      await fleet.ok(["enqueue", "--batch", "-"], { input });
      const program = ["sh", "-c", `ulimit -n ${limit} && exec "$0" "$@"`, ROUSE];
      const { items } = await fleet.run(["deliver", "--stream"], { program });
      const [spawned, errors] = [ofType(items, "AgentSpawned"), ofType(items, "error")];
      assertEquals(errors.filter(({ code }) => code !== "lock_failed"), []);
      assertEquals(spawned.length + errors.length, names.length);
      assertEquals([spawned.length > 0, errors.length > 0], [true, limit === 48]);
      const good = ofType(values(items), "TurnEnded").filter(({ outcome }) => outcome === "ok");
      assertEquals(good.length, spawned.length);
      await fleet.ok(["wait"]);
      assertEquals(handedOver(fleet).sort(), names.map((name) => `${name}#1`).sort());
    }
  },
);

/** Runs a turn that prints 1 GB, and returns the most megabytes that its owner ever held. */
async function peakOfOwner(fleet, flood) {
  // The second turn reads the peak, so that it includes the closing of the first.
  const script = `[ -e flooded ] && exec grep VmHWM /proc/$PPID/status >peak
    echo >flooded; ${flood}`;
  await fleet.spawn("a", script, ["--batch-size", "1"]);
  await enqueue(fleet, "a", ["flood", "measure"]);
  await fleet.ok(["wait"]);
  return fleet.read("peak").match(/\d+/)[0] * 1024 / 1e6;
}

const ON_LINUX = { ignore: Deno.build.os !== "linux" };

fleetTest(
  "an agent that prints 1 GB fills neither its owner's memory nor the disk",
  async (fleet) => {
    const peak = await peakOfOwner(fleet, `yes ${"x".repeat(199)} | head -c 1000000000`);
    assert(peak < 150, `${peak} MB`);
    const log = join(fleet.home, "logs", namesIn(join(fleet.home, "logs"))[0]);
    const size = namesIn(log).reduce((sum, name) => sum + Deno.statSync(join(log, name)).size, 0);
    assert(size > 100 << 20 && size < 130 << 20, `${size} bytes of logs`);
    assertEquals((await fleet.ok(["queue", "open", "1"]))[0].answer.length, 4 << 20);
  },
  ON_LINUX,
);

fleetTest("millions of short lines leave their owner small", async (fleet) => {
  const peak = await peakOfOwner(fleet, "yes | head -c 20000000");
  assert(peak < 150, `${peak} MB`);
}, ON_LINUX);

fleetTest("one endless line is cut and marked, and its owner stays small", async (fleet) => {
  const peak = await peakOfOwner(fleet, "head -c 1000000000 /dev/zero");
  assert(peak < 150, `${peak} MB`);
  const cut = (await fleet.ok(["logs", "a"])).filter((item) => item.truncated);
  assertEquals(cut.map((item) => item.type), ["Text", "TurnEnded"]);
}, ON_LINUX);

fleetTest("a reader that stalls delays no turn, and is told what it missed", async (fleet) => {
  const script = `grep -q flood || exit 0; yes ${"x".repeat(999)} | head -c 170000000`;
  await fleet.spawn("a", script, ["--batch-size", "1"]);
  await enqueue(fleet, "a", ["flood", "second", "third"]);
  const pipeline = `"$0" deliver --stream | { ${awaitFile("go")}; grep -v '"type":"Text"'; }`;
  const reader = fleet.start([], { program: ["sh", "-c", pipeline, ROUSE], parse: false });
  await until(async () => (await fleet.agent("a")).last_turn?.turn === 3, "three turns", 180_000);
  fleet.write("go");
  const items = (await reader.done).stdout.trim().split("\n").map((line) => JSON.parse(line));
  assertEquals(ofType(items, "error").map(({ code, fatal }) => [code, fatal]), [
    ["output_skipped", false],
  ]);
  const ends = ofType(values(items), "TurnEnded");
  assertEquals(ends.map(({ turn, outcome }) => `${turn} ${outcome}`), ["1 ok", "2 ok", "3 ok"]);
});

fleetTest("the largest message arrives whole, since it is no argument", async (fleet) => {
  const text = "é\n".repeat((4 << 20) / 4) + "x".repeat(1 << 20);
  await fleet.spawn("a", "cat >got");
  await fleet.ok(["send", "a", "--file", "-", "--wait"], { input: text });
  assert(JSON.parse(fleet.read("got")).text === text);
});
