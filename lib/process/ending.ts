// Finding and ending all that a turn started, and nothing else.
import { join } from "@std/path";
import type { Marker } from "../../schemas/marker.ts";
import { attempt, namesIn, writeAtomically } from "./files.ts";
import { isFromHere } from "./markers.ts";
import { type ProcessInfo, type ProcessTable, sessionSerial, systemTable } from "./table.ts";
import { sleep } from "./time.ts";

/** Between TERM and KILL. */
export const GRACE_MS = 3000;

/** What is known of a turn: its id always, its markers unless they were lost. */
export interface TurnTraces {
  home: string;
  id: string;
  markers: Marker[];
  table?: ProcessTable;
}

/**
 * Shields this process, until disposed, from the end of a turn that started it. A detached owner
 * needs no such file: its `ROUSE_DETACHED` says the same from its first instant.
 */
export function registerOwner(home: string): Disposable {
  const path = join(home, "owners", `${Deno.pid}-${crypto.randomUUID()}`);
  attempt(() => writeAtomically(path, systemTable().read(Deno.pid)?.started ?? ""));
  return { [Symbol.dispose]: () => attempt(() => Deno.removeSync(path)) };
}

/** The registrations of owners, live or dead. */
export function registeredOwners(home: string): { path: string; pid: number; started: string }[] {
  return namesIn(join(home, "owners")).map((name) => {
    const path = join(home, "owners", name);
    return { path, pid: parseInt(name), started: attempt(() => Deno.readTextFileSync(path)) ?? "" };
  });
}

interface Snapshot {
  processes: ProcessInfo[];
  variables: Map<number, Record<string, string>>;
}

const comingSnapshots = new Map<ProcessTable, Promise<Snapshot>>();

/** A look at every process, taken after this call. Turns that end together share one. */
function snapshot(table: ProcessTable): Promise<Snapshot> {
  const coming = comingSnapshots.get(table) ?? sleep(2).then(() => {
    comingSnapshots.delete(table);
    const processes = table.list();
    return { processes, variables: table.rouseVariables(processes.map(({ pid }) => pid)) };
  });
  comingSnapshots.set(table, coming);
  return coming;
}

function isInSessionOf(marker: Marker, process: ProcessInfo, all: ProcessInfo[]): boolean {
  if (process.session !== marker.child_pid) return false;
  const leader = all.find(({ pid }) => pid === marker.child_pid);
  if (leader) return leader.started === marker.child_started;
  return marker.session_serial === null || marker.session_serial === sessionSerial(process.pid);
}

/**
 * The turn's live processes: those in its session, those that carry its id, those `known` from an
 * earlier look, and their descendants. Another agent's owner or turn is never among them.
 */
export async function findTurnProcesses(
  { home, id, markers, table = systemTable() }: TurnTraces,
  known: ProcessInfo[] = [],
): Promise<ProcessInfo[]> {
  const { processes, variables } = await snapshot(table);
  const owners = registeredOwners(home);
  const same = (a: ProcessInfo) => (b: { pid: number; started: string }): boolean =>
    a.pid === b.pid && a.started === b.started;
  const candidates = processes.filter((process) => {
    const { ROUSE_TURN = id, ROUSE_DETACHED } = variables.get(process.pid) ?? {};
    return process.pid !== Deno.pid && ROUSE_TURN === id && ROUSE_DETACHED === undefined &&
      !owners.some(same(process));
  });
  const local = markers.filter(isFromHere);
  const found = new Set(
    candidates.filter((process) =>
      variables.get(process.pid)?.ROUSE_TURN === id || known.some(same(process)) ||
      local.some((marker) => isInSessionOf(marker, process, processes))
    ),
  );
  for (const { pid } of found) {
    for (const child of candidates) if (child.parent === pid) found.add(child);
  }
  return [...found];
}

/** Sends TERM, and KILL a few seconds later. Returns only when none of the processes is left. */
export async function endTurnProcesses(traces: TurnTraces): Promise<void> {
  const deadline = performance.now() + GRACE_MS;
  const asked = new Set<number>();
  let left: ProcessInfo[] = [];
  for (let delay = 2, emptyLooks = 0;; delay = Math.min(delay * 2, 100)) {
    // Without descriptors nothing can be seen, which is no proof that nothing runs.
    const found = await findTurnProcesses(traces, left).catch(() => null);
    // A process in the middle of fork or exec can slip through one look.
    emptyLooks = found?.length === 0 ? emptyLooks + 1 : 0;
    if (emptyLooks === 2) return;
    left = found ?? left;
    for (const { pid } of found ?? []) {
      if (performance.now() > deadline) attempt(() => Deno.kill(pid, "SIGKILL"));
      else if (!asked.has(pid)) {
        asked.add(pid);
        attempt(() => Deno.kill(pid, "SIGTERM"));
        attempt(() => Deno.kill(pid, "SIGCONT"));
      }
    }
    if (emptyLooks === 0) await sleep(delay);
  }
}
