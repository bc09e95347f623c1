import { RouseError } from "../../schemas/error.ts";
import { isShortage } from "../process/files.ts";
import { sleep } from "../process/time.ts";
import { PASSING_CODES } from "../store/store.ts";

const TRIES_AFTER_ABORT = 10;

/** Whether this is trouble of a kind that passes: the store's, or a shortage on this host. */
export function isPassing(error: unknown): boolean {
  return error instanceof RouseError ? PASSING_CODES.includes(error.code) : isShortage(error);
}

/** Outwaits trouble that passes. After `signal` it tries only briefly. */
export async function persist<T>(signal: AbortSignal, transaction: () => Promise<T>): Promise<T> {
  for (let delay = 20, lateTries = 0;; delay = Math.min(delay * 2, 250)) {
    try {
      return await transaction();
    } catch (error) {
      if (!isPassing(error) || (signal.aborted && ++lateTries > TRIES_AFTER_ABORT)) throw error;
      await sleep(delay);
    }
  }
}
