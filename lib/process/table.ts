// What the system says about processes: from /proc, or else from `ps`.
import { attempt, namesIn } from "../util/files.ts";

/** A pid with what tells a later reuse of it apart. */
export interface ProcessId {
  pid: number;
  /** Opaque, and the same in every time zone and locale. */
  started: string;
}

/** A live process. */
export interface ProcessInfo extends ProcessId {
  parent: number;
  session: number;
  name: string;
}

/** A source of facts about processes. A zombie is dead, and is left out. */
export interface ProcessTable {
  read(pid: number): ProcessInfo | null;
  list(): ProcessInfo[];
  /** The `ROUSE_*` variables that each of these processes started with, where readable. */
  rouseVariables(pids: number[]): Map<number, Record<string, string>>;
}

function rouseVariablesIn(entries: string[]): Record<string, string> {
  const ours = entries.filter((entry) => entry.startsWith("ROUSE_"));
  return Object.fromEntries(ours.map((entry) => entry.split("=", 2)));
}

/** Null if the process is gone or hidden. A lack of descriptors must not pass for a death. */
function readProc(pid: number | "sys", file: string): string | null {
  try {
    return Deno.readTextFileSync(`/proc/${pid}/${file}`);
  } catch (error) {
    if (/os error (2|3|13|1)\)/.test(String(error))) return null;
    throw error;
  }
}

/** Linux's own table. */
export const procTable: ProcessTable = {
  read(pid: number): ProcessInfo | null {
    const stat = readProc(pid, "stat");
    if (!stat) return null;
    // The name may hold spaces and parentheses.
    const close = stat.lastIndexOf(")");
    const fields = stat.slice(close + 2).split(" ");
    if (fields[0] === "Z" || fields[0] === "X") return null;
    const name = stat.slice(stat.indexOf("(") + 1, close);
    return { pid, name, parent: +fields[1]!, session: +fields[3]!, started: fields[19]! };
  },
  list: () => namesIn("/proc").map(Number).filter(Boolean).flatMap((p) => procTable.read(p) ?? []),
  rouseVariables: (pids) =>
    new Map(
      pids.map((pid) => [pid, rouseVariablesIn(readProc(pid, "environ")?.split("\0") ?? [])]),
    ),
};

function ps(...args: string[]): string[] {
  const env = { TZ: "UTC", LC_ALL: "C", PATH: "/bin:/usr/bin" };
  const { stdout } = new Deno.Command("ps", { args, env, clearEnv: true, cwd: "/" }).outputSync();
  return new TextDecoder().decode(stdout).split("\n").map((line) => line.trim()).filter(Boolean);
}

function psRows(...selection: string[]): ProcessInfo[] {
  // macOS shows no session ids. A turn's leader also leads a group, which stands in there.
  const session = Deno.build.os === "darwin" ? "pgid" : "sess";
  const columns = ["pid", "ppid", session, "stat", "lstart", "comm"].flatMap((
    c,
  ) => ["-o", `${c}=`]);
  return ps(...selection, ...columns).flatMap((line) => {
    const [pid, parent, session, state, ...rest] = line.split(/\s+/);
    if (state!.startsWith("Z")) return [];
    const started = rest.slice(0, 5).join(" ");
    const name = rest.slice(5).join(" ").replace(/^.*\//, "");
    return { pid: +pid!, parent: +parent!, session: +session!, started, name };
  });
}

/** The table of systems without /proc. */
export const psTable: ProcessTable = {
  read: (pid) => psRows("-p", String(pid))[0] ?? null,
  list(): ProcessInfo[] {
    const rows = psRows("-A");
    if (rows.length === 0) throw new Error("ps listed no process, not even itself");
    return rows;
  },
  rouseVariables(): Map<number, Record<string, string>> {
    const linesOf = (flags: string): Map<number, string> =>
      new Map(ps(flags, "-o", "pid=", "-o", "command=").map((line) => [parseInt(line), line]));
    // The variables follow the arguments, and a process that only names one there is not ours.
    const [whole, bare] = [linesOf("axeww"), linesOf("axww")];
    return new Map([...whole].map(([pid, line]) => {
      const variables = line.slice(bare.get(pid)?.length ?? line.length);
      return [pid, rouseVariablesIn(variables.split(/\s+/))];
    }));
  },
};

/** The table that this system has. */
export function systemTable(): ProcessTable {
  return Deno.build.os === "linux" ? procTable : psTable;
}

/** A live process by its pid, or null. */
export function readProcess(pid: number): ProcessInfo | null {
  return systemTable().read(pid);
}

/** Whether this very process still runs, and not another with its pid. */
export function isRunning({ pid, started }: ProcessId, table = systemTable()): boolean {
  return table.read(pid)?.started === started;
}

/** Differs after each boot. Null where start times are dates, which need no such help. */
export function bootId(): string | null {
  return readProc("sys", "kernel/random/boot_id")?.trim() ?? null;
}

/** Names the space in which this process's pids mean something, on Linux. */
export function pidNamespace(): string | null {
  return attempt(() => Deno.readLinkSync("/proc/self/ns/pid")) ?? null;
}

/** Linux numbers each new session, and unlike its id never reuses that number. Null if it doesn't. */
export function sessionSerial(pid: number): string | null {
  return readProc(pid, "autogroup")?.split(" ")[0] || null;
}
