// File locks. The kernel releases a dead process's, so a held one proves that its holder lives.
import { ifPresent, inDirectory, stillAt } from "../util/files.ts";
import { sleep } from "../util/time.ts";

// An observer needs microseconds. One that stays for this many tries is paused.
const TRIES_BESIDE_OBSERVERS = 50;

/** An exclusive lock, held until disposed. */
export interface Lock extends Disposable {
  /** False once its file was deleted or replaced, after which it excludes nobody. */
  isInPlace(): boolean;
}

function open(path: string): Deno.FsFile {
  return inDirectory(path, () => Deno.openSync(path, { read: true, write: true, create: true }));
}

/** Wins the lock, or returns null if another holds it exclusively. An I/O error is thrown. */
export async function tryLock(path: string): Promise<Lock | null> {
  for (let tries = 0;; tries++) {
    if (tries > 0) await sleep(1);
    using stack = new DisposableStack();
    const file = stack.use(open(path));
    // A child between fork and exec shares the descriptor, so closing alone might not release it.
    stack.defer(() => file.unlockSync());
    const isInPlace = stillAt(path, file.statSync());
    if (file.tryLockSync(true)) {
      if (isInPlace()) return Object.assign(stack.move(), { isInPlace });
      continue;
    }
    if (!file.tryLockSync(false)) return null;
    // Only observers are in the way.
    if (tries < TRIES_BESIDE_OBSERVERS) continue;
    const lock = replaceLock(path, isInPlace);
    if (lock || isInPlace()) return lock;
  }
}

/**
 * Leaves the old file to its observers, and puts a locked one in its place. The caller shares the
 * old lock, so nobody can win that meanwhile. Null if another is doing the same, or has done it.
 */
function replaceLock(path: string, isOldInPlace: () => boolean): Lock | null {
  const next = `${path}.next`;
  using stack = new DisposableStack();
  const file = stack.use(open(next));
  if (!file.tryLockSync(true)) return null;
  stack.defer(() => file.unlockSync());
  if (!isOldInPlace()) return null;
  Deno.renameSync(next, path);
  return Object.assign(stack.move(), { isInPlace: stillAt(path, file.statSync()) });
}

/** Waits for the lock. It polls, since a blocking call could not be abandoned. */
export async function waitForLock(path: string, signal?: AbortSignal): Promise<Lock> {
  for (let delay = 1;; delay = Math.min(delay * 2, 50)) {
    const lock = await tryLock(path);
    if (lock) return lock;
    await sleep(delay, signal);
    signal?.throwIfAborted();
  }
}

/** Whether somebody holds the lock exclusively, asked without getting in an owner's way. */
export function isLocked(path: string): boolean {
  using file = ifPresent(() => Deno.openSync(path));
  return file !== undefined && !file.tryLockSync(false);
}
