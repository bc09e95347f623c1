// Choosing and opening the store, with the bells that tell of its commits.
import { dirname, join } from "@std/path";
import { causeOf, RouseError } from "../../schemas/error.ts";
import { hostId, keepHostId } from "../process/host_id.ts";
import { findStateDir, requireStateDir } from "../process/state_dir.ts";
import { Bell, fileBell } from "../util/bell.ts";
import { type Env, variable } from "../util/environment.ts";
import { attempt, ifPresent, inDirectory, namesIn, syncToDisk } from "../util/files.ts";
import { openSqlite } from "./sqlite.ts";
import type { Database, Store, StoreOptions, Topic } from "./store.ts";

/** An open store. */
export interface Connection<Kind = Store> {
  store: Kind;
  /** Makes a bell that rings after commits. */
  bell(topic: Topic): Bell;
}

/** An open store that the commands of one process can share. */
export interface SharedConnection extends Connection {
  /** The same connection, for a command that sees to its own wake-ups. Closing that does nothing. */
  lend(wake: (addresses: string[]) => void): SharedConnection;
}

/** The SQLite file of a state directory. */
export function storePath(home: string): string {
  return join(home, "rouse.db");
}

/** Whether there is a store to open. */
export function storeExists(env: Env): boolean {
  if (variable(env, "ROUSE_STORE")) return true;
  const path = storePath(requireStateDir(env));
  // Any error but a missing file is for opening to report.
  return attempt(() => ifPresent(() => Deno.statSync(path)) !== undefined) ?? true;
}

/**
 * Opens the store that the environment names. After each commit, `wake` is given the addresses that
 * the transaction asked to have woken.
 */
export async function connect(
  env: Env,
  now: () => number,
  signal: AbortSignal,
  wake: (addresses: string[]) => void = () => {},
): Promise<SharedConnection> {
  const opened = await openDatabase(env, now, signal);
  const home = findStateDir(env);
  if (home) keepHostId(home);
  // One watch serves all who borrow the connection, since setting one up is slow.
  const bells: Partial<Record<Topic, Bell>> = {};
  const bell = (topic: Topic): Bell => bells[topic] ??= opened.bell(topic);
  return withWakeups({ ...opened, bell }, now, wake);
}

function withWakeups(
  { store: database, bell }: Connection<Database>,
  now: () => number,
  wake: (addresses: string[]) => void,
): SharedConnection {
  const write: Store["write"] = async (body, given) => {
    const options = { ...given };
    let owed = new Set<string>();
    try {
      return await database.write((sql) => {
        // The body may run more than once, and only its last run is committed.
        owed = new Set();
        return body({
          ...sql,
          now: now(),
          host: database.host,
          wake: (address) => void owed.add(address),
          ringHalted: () => void (options.halts = true),
        });
      }, options);
    } finally {
      // After an error too, since a commit whose outcome is unknown may have been made.
      if (owed.size > 0) wake([...owed]);
    }
  };
  const borrowed = { store: { ...database, close: () => Promise.resolve() }, bell };
  const lend: SharedConnection["lend"] = (wake) => withWakeups(borrowed, now, wake);
  return { store: { ...database, write }, bell, lend };
}

async function openDatabase(
  env: Env,
  now: () => number,
  signal: AbortSignal,
): Promise<Connection<Database>> {
  const host = variable(env, "ROUSE_HOST") ?? hostId(findStateDir(env));
  const url = variable(env, "ROUSE_STORE");
  if (!url) return await connectSqlite(requireStateDir(env), { host, now, signal });
  const { openPostgres } = await import("./postgres/open.ts");
  const { store, listen } = await openPostgres(url, env, { host, now, signal });
  const bell = (topic: Topic): Bell =>
    new Bell((ring) => listen((heard) => heard === topic && ring()));
  return { store, bell };
}

/** Opens the SQLite store of a state directory, and creates both if need be. */
async function connectSqlite(home: string, options: StoreOptions): Promise<Connection<Database>> {
  const path = storePath(home);
  const bellPath = (topic: Topic): string => join(home, "bells", topic);
  const touch = (topic: Topic): void => {
    const file = bellPath(topic);
    try {
      // A new time needs no space, so this works on a full disk.
      const seconds = options.now() / 1000;
      Deno.utimeSync(file, seconds, seconds);
    } catch {
      attempt(() => inDirectory(file, () => Deno.writeTextFileSync(file, "")));
    }
  };
  if (!attempt(() => Deno.realPathSync(path))) {
    createPrivately(path);
    (["changed", "halted"] as const).forEach(touch);
  }
  return {
    store: await openSqlite(path, options, touch),
    bell: (topic) => fileBell(bellPath(topic)),
  };
}

function createPrivately(path: string): void {
  const home = dirname(path);
  try {
    Deno.mkdirSync(home, { recursive: true, mode: 0o700 });
    // A directory with other things in it is not ours to close.
    if (namesIn(home).length === 0) attempt(() => Deno.chmodSync(home, 0o700));
    Deno.openSync(path, { write: true, create: true, mode: 0o600 }).close();
  } catch (error) {
    throw new RouseError(
      "state_dir_unwritable",
      `Cannot keep mail in ${home}: ${causeOf(error)}. Set ROUSE_HOME to a writable directory.`,
    );
  }
  // The first message survives a power cut only if the directories above it do.
  for (let directory = home; directory !== dirname(directory); directory = dirname(directory)) {
    attempt(() => syncToDisk(directory));
  }
}
