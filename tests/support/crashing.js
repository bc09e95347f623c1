// What the tests of crashes share.
import { join } from "@std/path";
import { attempt, namesIn } from "../../lib/util/files.ts";
import { isRunning, readProcess } from "../../lib/process/table.ts";
import { awaitFile, ROUSE, until } from "./fleet.js";

/** Shell: keeps the turn's mail in `got`, says its pid in `pid`, and blocks until there is a `go`. */
export const HELD = `cat >>got; echo $$ >pid; ${awaitFile("go")}`;

/** Resolves with the process whose pid an agent writes to this file, and removes the file. */
export async function processIn(fleet, name) {
  const pid = Number(await until(() => fleet.read(name)?.match(/^\d+(?=\n)/)?.[0], name));
  Deno.removeSync(fleet.path(name));
  return readProcess(pid);
}

/** Resolves once a process has been killed and is gone. */
export function killAndWait(process) {
  Deno.kill(process.pid, "SIGKILL");
  // Its other threads hold its locks a little longer than the first one lives.
  return until(() =>
    !isRunning(process) && (attempt(() => namesIn(`/proc/${process.pid}/task`))?.length ?? 0) <= 1
  );
}

/** Leaves a turn of a new agent running with its owner dead. The script must write `pid`. */
export async function orphan(fleet, name = "a", script = HELD, flags = []) {
  await fleet.spawn(name, script, ["hello", ...flags]);
  const child = await processIn(fleet, "pid");
  const owner = readProcess(child.parent);
  await killAndWait(owner);
  return { child, owner };
}

/** The paths of all markers. */
export function markerPaths(fleet) {
  const runs = join(fleet.home, "runs");
  return namesIn(runs).flatMap((run) => namesIn(join(runs, run)).map((n) => join(runs, run, n)));
}

/** Changes fields of a marker, as time and reused pids would. */
export function editMarker(path, changes) {
  const marker = JSON.parse(Deno.readTextFileSync(path));
  Deno.writeTextFileSync(path, JSON.stringify({ ...marker, ...changes }));
}

/** The messages that an agent copied to a file, as `text#attempt`. */
export function handedOver(fleet, name = "got") {
  return (fleet.read(name) ?? "").split("\n").filter(Boolean).map((line) => JSON.parse(line))
    .map(({ text, attempt }) => `${text}#${attempt}`);
}

/** Queues several texts for one agent, and wakes nobody. */
export function enqueue(fleet, to, texts) {
  const input = texts.map((text) => `${JSON.stringify({ to, text })}\n`).join("");
  return fleet.ok(["enqueue", "--batch", "-"], { input });
}

/** Starts a script that has nothing to do with any turn, in a session of its own. */
export function bystander(fleet, script = "exec sleep 600") {
  new Deno.Command("sh", {
    args: ["-c", script],
    ...{ cwd: fleet.dir, env: fleet.env, clearEnv: true, detached: true },
    ...{ stdin: "null", stdout: "null", stderr: "null" },
  }).spawn().unref();
}

/** A `program` that runs a script under `sh -e`, in which `rouse` is the real binary. */
export function shell(script) {
  return ["sh", "-ec", `PATH=\${0%/*}:$PATH; ${script}`, ROUSE];
}
