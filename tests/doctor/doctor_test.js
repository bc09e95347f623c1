import { assert, assertEquals } from "@std/assert";
import { findStateDir } from "../../lib/process/state_dir.ts";
import { isRunning } from "../../lib/process/table.ts";
import { handedOver, HELD, markerPaths, orphan, processIn, shell } from "../support/crashing.js";
import { allAndAny, fleetTest } from "../support/fleet.js";

Deno.test("the state directory is found on Linux, macOS and Windows", () => {
  for (const os of ["linux", "darwin"]) {
    const HOME = "/h";
    assertEquals(findStateDir({ HOME, XDG_STATE_HOME: "/x", ROUSE_HOME: "/r" }, os), "/r");
    assertEquals(findStateDir({ HOME, XDG_STATE_HOME: "/x", ROUSE_HOME: " " }, os), "/x/rouse");
    assertEquals(findStateDir({ HOME, XDG_STATE_HOME: "x" }, os), "/h/.local/state/rouse");
    assertEquals(findStateDir({ HOME: "" }, os), null);
  }
  const onWindows = (env) => findStateDir({ USERPROFILE: "C:\\u", ...env }, "windows");
  assertEquals(onWindows({ ROUSE_HOME: "D:\\r", LOCALAPPDATA: "C:\\l" }), "D:\\r");
  assertEquals(onWindows({ LOCALAPPDATA: "C:\\l\\" }), "C:\\l\\rouse");
  assertEquals(onWindows({ LOCALAPPDATA: "" }), "C:\\u\\AppData\\Local\\rouse");
  assertEquals(onWindows({ USERPROFILE: "" }), null);
});

fleetTest("doctor lists an orphan, and --kill ends it and wakes nobody", async (fleet) => {
  await fleet.spawn("owned", HELD, ["hello"]);
  const owned = await processIn(fleet, "pid");
  Deno.mkdirSync(fleet.path("dir"));
  const script = "setsid sleep 600 & echo $! >../other; echo $$ >../pid; exec sleep 600";
  const { child, owner } = await orphan(fleet, "a", script, ["--cwd", "dir"]);
  const other = await processIn(fleet, "other");
  Deno.removeSync(fleet.path("dir"));

  const listed = await fleet.ok(["doctor", "--orphans"]);
  assertEquals(
    listed.map((it) => [it.type, it.agent_instance_hierarchy, it.child_pid, it.parent_pid, it.cwd]),
    [["Orphan", "cli/a", child.pid, owner.pid, fleet.path("dir")]],
  );
  assertEquals(new Set(listed[0].pids), new Set([child.pid, other.pid]));
  assert(isRunning(child));

  const [, ended] = await fleet.ok(["doctor", "--orphans", "--kill"]);
  assertEquals([ended.type, ended.requeued], ["OrphanEnded", true]);
  assertEquals([child, other, owned].map((it) => isRunning(it)), [false, false, true]);
  assertEquals((await fleet.mail("a")).map((it) => [it.state, it.attempt]), [["pending", 1]]);
  assertEquals([fleet.owners().length, markerPaths(fleet).length], [1, 1]);
});

fleetTest("doctor names each fault with the command that mends it", async (fleet) => {
  await fleet.spawn("picky", "[ -e go ]", ["hello", "--max-attempts", "1"]);
  await fleet.fails(["queue", "open", "1", "--wait"], 1, "message_dead");
  await orphan(fleet, "a");
  await fleet.ok(["spawn", "gone", "--", fleet.write("program", "#!/bin/sh\n", 0o755)]);
  Deno.removeSync(fleet.path("program"));
  Deno.chmodSync(fleet.home, 0o755);

  const { code, items } = await fleet.run(["doctor"]);
  assertEquals([code, items.pop().code], [1, "unhealthy"]);
  assertEquals(items.map(({ check, ok, mend }) => [check, ok, mend]), [
    ["state_dir", false, `chmod 700 '${fleet.home}'`],
    ["locks", true, null],
    ["orphans", false, "rouse doctor --orphans --kill"],
    ["store", true, null],
    ["stalled", false, "rouse deliver --only cli/a"],
    ["blocked", true, null],
    ["dead_mail", false, "rouse queue retry 1"],
    ["programs", false, "rouse update cli/gone --program PATH"],
    ["versions", true, null],
    ["conversations", true, null],
    ["spend", true, null],
  ]);
  assertEquals(handedOver(fleet), ["hello#1"]);

  fleet.write("go");
  const mends = items.flatMap(({ mend }) => mend?.replace("PATH", "/bin/true") ?? []);
  await fleet.ok([], { program: shell(`${mends.join("; ")}; rouse wait`), parse: false });
  assert(allAndAny(await fleet.ok(["doctor"]), ({ ok }) => ok));
});
