// All that a command may know of the world. The entry points make it; nothing below reads globals.
import { EXIT, RouseError } from "../../schemas/error.ts";
import { type Caller, resolveCaller } from "../identity/caller.ts";
import type { Bell } from "../util/bell.ts";
import type { Env } from "../util/environment.ts";
import { requireStateDir } from "../process/state_dir.ts";
import type { ByteSource } from "../util/text_file.ts";
import { after, onAbort } from "../util/time.ts";
import type { Store, Topic } from "../store/store.ts";
import { connect, type Connection, storeExists } from "../store/connection.ts";

/** What an entry point knows: the CLI, the library or the MCP server. */
export interface Surroundings {
  env: Env;
  /** The caller's directory. Throws if it is gone. */
  cwd(): string;
  now(): number;
  /** The command that starts this same program again. */
  self(): string[];
  /** Ends the command, and any turns that it runs. */
  signal?: AbortSignal;
  /** A signal that aborts when nobody reads the items any more. That ends waits, but never a turn. */
  unread?: () => AbortSignal;
  /** Standard input, where there is one to read. */
  stdin?: () => ByteSource;
  /** Says something to a person, beside the items. */
  note?: (text: string) => void;
  /** Asks that signals abort `signal` from now on, where they would have ended the process. */
  trapSignals?: () => void;
  /** Is told when `--timeout` has passed. */
  onTimeout?: () => void;
  /** True in the child of a default-mode delivery. */
  detached?: boolean;
  /** True if standard input and standard error are a person's terminal. */
  interactive?: boolean;
}

/** One command's view of the world. */
export interface Context extends Omit<Surroundings, "signal" | "unread"> {
  caller: Caller;
  /** Aborts when there is no point in waiting any longer: `ending`, or the reader is gone. */
  signal: AbortSignal;
  /** Aborts on a signal, a timeout or a cancellation. */
  ending: AbortSignal;
  /** The state directory. Throws if there is none. */
  home(): string;
  /** Whether there is a store yet. */
  hasStore(): boolean;
  /** Opens the store, and creates it if need be. */
  store(): Promise<Store>;
  /** Rings after commits. The store must be open. */
  bell(topic: Topic): Bell;
}

/** Makes the context of one command. Disposing it closes the store. */
export async function openContext(
  surroundings: Surroundings,
  { as, timeout }: { as?: string; timeout?: { ms: number; text: string } },
): Promise<Context & AsyncDisposable> {
  const { env, now } = surroundings;
  const caller = await resolveCaller(env, as);
  const subscriptions: Disposable[] = [];
  const either = (...signals: (AbortSignal | undefined)[]): AbortSignal => {
    const joined = new AbortController();
    for (const signal of signals) {
      subscriptions.push(onAbort(signal, () => joined.abort(signal!.reason)));
    }
    return joined.signal;
  };
  const deadline = ({ ms, text }: { ms: number; text: string }): AbortSignal => {
    const passed = new AbortController();
    const message = `Gave up after --timeout ${text}. Queued mail is kept.`;
    subscriptions.push(after(ms, () => {
      passed.abort(new RouseError("timeout", message, { status: EXIT.timedOut }));
      surroundings.onTimeout?.();
    }));
    return passed.signal;
  };
  // The first listener of a process is slow to add, so signals are joined only when that is needed.
  const ending = timeout
    ? either(surroundings.signal, deadline(timeout))
    : surroundings.signal ?? either();
  let waiting: AbortSignal | undefined;
  let opening: Promise<Connection> | undefined;
  let connection: Connection | undefined;
  const bells: Partial<Record<Topic, Bell>> = {};
  return {
    ...surroundings,
    caller,
    ending,
    get signal(): AbortSignal {
      return waiting ??= either(ending, surroundings.unread?.());
    },
    home: () => requireStateDir(env),
    hasStore: () => storeExists(env),
    async store(): Promise<Store> {
      connection = await (opening ??= connect(env, now, ending));
      return connection.store;
    },
    bell: (topic) => bells[topic] ??= connection!.newBell(topic),
    async [Symbol.asyncDispose](): Promise<void> {
      for (const subscription of subscriptions) subscription[Symbol.dispose]();
      await connection?.store.close().catch(() => {});
    },
  };
}
