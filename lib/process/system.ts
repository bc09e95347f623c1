// All that rouse asks of an operating system about its processes. linux.ts and darwin.ts answer.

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

/**
 * A zombie is dead, and is left out. A question that cannot be answered throws, with the code
 * `no_process_table` if the system refuses, and never passes for a death.
 */
export interface System {
  read(pid: number): ProcessInfo | null;
  list(): ProcessInfo[];
  /** The `ROUSE_*` variables that each of these processes started with, where readable. */
  rouseVariables(pids: number[]): Map<number, Record<string, string>>;
  /** True if some of the user's own processes do not show their variables. */
  hidesVariables: boolean;
  /** The path of the program that a process runs, where its name can differ from that. */
  executable(pid: number): string | null;
  /** Differs after each boot, and between machines. */
  bootId(): string | null;
  /** Names the space in which this process's pids mean something. */
  pidNamespace(): string | null;
  /** A number of the process's session that, unlike its id, is never reused. */
  sessionSerial(pid: number): string | null;
}

/** The `ROUSE_*` among entries of the form `NAME=VALUE`. */
export function rouseVariablesIn(entries: string[]): Record<string, string> {
  const ours = entries.filter((entry) => entry.startsWith("ROUSE_"));
  return Object.fromEntries(ours.map((entry) => entry.split("=", 2)));
}
