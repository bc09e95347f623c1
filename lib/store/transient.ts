import { RouseError } from "../../schemas/error.ts";
import { isShortage } from "../util/files.ts";
import { sleep } from "../util/time.ts";
import { TRANSIENT_CODES } from "./store.ts";

const TRIES_AFTER_ABORT = 10;

/** Whether this is trouble of a kind that passes: the store's, or a shortage on this host. */
export function isTransient(error: unknown): boolean {
  return error instanceof RouseError ? TRANSIENT_CODES.includes(error.code) : isShortage(error);
}

/** Outwaits trouble that passes. After `signal` it tries only briefly. */
export async function retryTransient<T>(
  signal: AbortSignal,
  transaction: () => Promise<T>,
): Promise<T> {
  for (let delay = 20, lateTries = 0;; delay = Math.min(delay * 2, 250)) {
    try {
      return await transaction();
    } catch (error) {
      if (!isTransient(error) || (signal.aborted && ++lateTries > TRIES_AFTER_ABORT)) throw error;
      await sleep(delay);
    }
  }
}
