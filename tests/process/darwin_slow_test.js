import { assert, assertEquals } from "@std/assert";
import { isRunning, readProcess, systemTable } from "../../lib/process/table.ts";
import { connect } from "../../lib/store/connection.ts";
import { attempt, namesIn } from "../../lib/util/files.ts";
import {
  bystander,
  handedOver,
  HELD,
  killAndWait,
  markerPaths,
  processIn,
} from "../support/crashing.js";
import { macTest } from "../support/darwin/mod.js";
import { allAndAny, awaitFile, fleetTest, ofType, ROOT, types, until } from "../support/fleet.js";
import { NO_POSTGRES, Postgres } from "../support/postgres.js";

const spawn = (mac, name, script, ...flags) =>
  mac.ok(["spawn", name, "hello", ...flags, "--", "sh", "-c", script]);
const pidFileOf = (fleet, name) =>
  JSON.parse(Deno.readTextFileSync(markerPaths(fleet).find((it) => it.endsWith(`+${name}.pid`))));

macTest(
  "a dead owner's shell in another session is ended before the next turn",
  async (fleet, mac) => {
    // As Claude Code does, the program runs its tool in a new session, and dies without ending it.
    const tool = "sleep 600 & echo $! >grandchild; echo $$ >tool; wait";
    const first = `touch once; setsid bash -c '${tool}' & echo $$ >pid; wait`;
    await spawn(mac, "a", `cat >>got; [ -e once ] || { ${first}; }`);
    const [child, shell, grandchild] = await Promise.all(
      ["pid", "tool", "grandchild"].map((name) => processIn(fleet, name)),
    );
    await until(() => pidFileOf(fleet, "a").descendants?.some(({ pid }) => pid === shell.pid));
    assertEquals(pidFileOf(fleet, "a").boot_id, "BOOT-1");
    await killAndWait(readProcess(child.parent));
    await killAndWait(child);

    mac.set({ hostname: "dhcp-17.example.invalid" });
    const [orphan] = await mac.ok(["doctor", "--orphans"]);
    assertEquals(orphan.pids.toSorted(), [shell.pid, grandchild.pid].sort());
    await mac.ok(["wait", "a"]);
    assertEquals([isRunning(shell), isRunning(grandchild)], [false, false]);
    assertEquals(handedOver(fleet), ["hello#1", "hello#2"]);
  },
);

macTest("a turn's end takes all of its own, and no other agent's", async (fleet, mac) => {
  Deno.copyFileSync("/bin/sleep", fleet.path("mine"));
  await mac.ok(["spawn", "b", "--", "sh", "-c", HELD.replace(">pid", ">other")]);
  await spawn(
    mac,
    "a",
    // One is known by its session alone, and one, which is not the system's, by its variable alone.
    `bash -c 'set -m; sleep 600 & echo $! >job'; (setsid ./mine 600 & echo $! >escaped)
     echo $ROUSE_TURN >turn; rouse send cli/b hello
     until [ -e other ]; do sleep 0.02; done; setsid sh -c 'echo $$ >last; sleep 600' & ${HELD}`,
  );
  const [child, job, escaped, last] = await Promise.all(
    ["pid", "job", "escaped", "last"].map((name) => processIn(fleet, name)),
  );
  const other = await processIn(fleet, "other");
  bystander(fleet, `echo $$ >mentions; while sleep 1; do : ROUSE_TURN=${fleet.read("turn")} done`);
  const mentions = await processIn(fleet, "mentions");
  await until(() => pidFileOf(fleet, "a").descendants?.some(({ pid }) => pid === last.pid));
  await mac.ok(["stop", "a"]);
  assertEquals([child, job, escaped, last].filter(isRunning), []);
  assertEquals([other, mentions].map(isRunning), [true, true]);
});

for (const sandbox of ["exec", "fails"]) {
  macTest(`where ps is refused (${sandbox}), nobody is taken for dead`, async (fleet, mac) => {
    await mac.ok(["claims", "acquire", "src"]);
    mac.set({ sandbox });
    assertEquals(types(await mac.ok(["claims", "list"])), ["Claim"]);
    assertEquals((await mac.ok(["whoami"]))[0].evidence.lasting, false);

    // An owner there still runs turns, and ends its own.
    await spawn(mac, "slow", "sleep 600 & echo $! >member; wait");
    const member = await processIn(fleet, "member");
    await mac.ok(["stop", "slow"]);
    assert(!isRunning(member));

    await spawn(mac, "a", HELD);
    const child = await processIn(fleet, "pid");
    assertEquals(await mac.ok(["doctor", "--orphans", "--kill"]), []);
    await killAndWait(readProcess(child.parent));
    await mac.fails(["doctor", "--orphans"], 1, "no_process_table");
    await mac.fails(["deliver"], 1, "turn_out_of_sight");
    assertEquals([isRunning(child), handedOver(fleet)], [true, ["hello#1"]]);

    // From outside, the turn is known again though its start time was never read.
    mac.set({ sandbox: "" });
    await mac.ok(["deliver"]);
    await processIn(fleet, "pid");
    assertEquals([isRunning(child), handedOver(fleet)], [false, ["hello#1", "hello#2"]]);
  });
}

macTest(
  "the host keeps its first name, and a restart is told by the boot session",
  async (fleet, mac) => {
    await mac.ok(["claims", "acquire", "src"]);
    await spawn(mac, "a", HELD);
    const child = await processIn(fleet, "pid");
    await killAndWait(readProcess(child.parent));

    mac.set({ hostname: "dhcp-17.example.invalid" });
    await mac.ok(["spawn", "b", "--", "cat"]);
    await mac.ok(["spawn", "c", "--", "cat"], { env: { ROUSE_HOST: "chosen" } });
    const hosts = ofType(await mac.ok(["list"]), "Agent").map(({ host }) => host);
    assertEquals(hosts, ["laptop.local", "laptop.local", "chosen"]);
    assertEquals(types(await mac.ok(["claims", "list"])), ["Claim"]);

    mac.set({ boot: "BOOT-2" });
    assertEquals(await mac.ok(["claims", "list"]), []);
    assertEquals(await mac.ok(["doctor", "--orphans", "--kill"]), []);
    assertEquals([markerPaths(fleet), isRunning(child)], [[], true]);
  },
);

macTest(
  "what a good turn leaves running may write after its owner has gone",
  async (fleet, mac) => {
    const flood = "head -c 300000 /dev/zero";
    const later = `${awaitFile("go")}; ${flood} && ${flood} >&2 && echo alive >wrote`;
    await spawn(mac, "a", `(${later}) & echo $! >left`, "--wait");
    const left = await processIn(fleet, "left");
    await until(() => fleet.owners().length === 0);

    // On Darwin /dev/fd/N is a copy of N, so the sinks would fail if N did not block.
    const pipes = [1, 2].map((fd) => Deno.readLinkSync(`/proc/${left.pid}/fd/${fd}`));
    const flagsOfSinks = systemTable().list().filter(({ name }) => name === "cat").flatMap((
      { pid },
    ) =>
      (attempt(() => namesIn(`/proc/${pid}/fd`)) ?? [])
        .filter((fd) => pipes.includes(attempt(() => Deno.readLinkSync(`/proc/${pid}/fd/${fd}`))))
        .map((fd) => /flags:\s+(\d+)/.exec(Deno.readTextFileSync(`/proc/${pid}/fdinfo/${fd}`))[1])
    );
    const O_NONBLOCK = 0o4000;
    assert(allAndAny(flagsOfSinks, (flags) => (parseInt(flags, 8) & O_NONBLOCK) === 0));
    fleet.write("go");
    await until(() => !isRunning(left));
    assertEquals(fleet.read("wrote"), "alive\n");
  },
);

macTest("a process that starts with 256 descriptors gets more", async (_, mac) => {
  const [opened] = await mac.script(`
    const { raiseDescriptorLimit } = await import("${ROOT}/lib/process/descriptors.ts");
    new Deno.Command("prlimit", { args: ["--nofile=256:", "--pid=" + Deno.pid] }).outputSync();
    const files = [];
    const open = () => {
      try {
        while (files.length < 1000) files.push(Deno.openSync("/dev/null"));
      } catch { /* The limit. */ }
      return files.length;
    };
    console.log(JSON.stringify([open() < 256, (raiseDescriptorLimit(), open())]));`);
  assertEquals(opened, [true, 1000]);
});

fleetTest("SQLite is told to flush the drive's cache", async (fleet) => {
  const { store } = await connect(fleet.env, Date.now, new AbortController().signal);
  const [{ fullfsync }] = await store.read((sql) => sql.all("PRAGMA fullfsync"));
  await store.close();
  assertEquals(fullfsync, 1);
});

macTest("on PostgreSQL, agents stay at home when the host name changes", async (fleet, mac) => {
  await using server = await Postgres.start();
  fleet.env.ROUSE_STORE = server.url(await server.database());
  await mac.ok(["spawn", "a", "--", "echo", "here"]);
  mac.set({ hostname: "dhcp-17.example.invalid" });
  assertEquals((await mac.ok(["send", "a", "x", "--wait"])).at(-1).text, "here");
}, { ignore: NO_POSTGRES });
