import { join } from "@std/path";
import type { Context } from "../../delivery/context.ts";
import { type Lock, waitForLock } from "../../process/lock.ts";

/** The directory that holds all worktrees. */
export const worktreesDirectory = (context: Context): string => join(context.home(), "worktrees");

/** Waits for a lock by name. */
export function worktreeLock(context: Context, name: string, signal?: AbortSignal): Promise<Lock> {
  return waitForLock(join(worktreesDirectory(context), ".locks", name), signal);
}
