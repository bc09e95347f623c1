// File locks. The kernel releases a dead process's, so a held one proves that its holder lives.
import { ifPresent, inDirectory } from "../util/files.ts";
import { sleep } from "../util/time.ts";

/** An exclusive lock, held until disposed. */
export type Lock = Disposable;

/** Wins the lock, or returns null if another holds it exclusively. An I/O error is thrown. */
export async function tryLock(path: string): Promise<Lock | null> {
  using stack = new DisposableStack();
  const file = stack.use(
    inDirectory(path, () => Deno.openSync(path, { read: true, write: true, create: true })),
  );
  while (!file.tryLockSync(true)) {
    if (!file.tryLockSync(false)) return null;
    // Only observers were in the way, and they leave at once.
    file.unlockSync();
    await sleep(1);
  }
  // A child between fork and exec shares the descriptor, so closing alone might not release it.
  stack.defer(() => file.unlockSync());
  return stack.move();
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
