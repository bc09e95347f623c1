// Longer delays overflow a timer, which then fires at once.
const LONGEST_TIMER = 2 ** 31 - 1;
// `setTimeout` first loads Node's timers, which takes a quarter of a start-up. A timeout signal does
// not, but it cannot be cancelled, only ignored, so it serves for short delays alone.
const SHORT = 5000;

/** Calls `action` after `ms`, however long that is, unless disposed first. */
export function after(ms: number, action: () => void): Disposable {
  if (ms <= SHORT) return onAbort(AbortSignal.timeout(Math.max(Math.ceil(ms), 0)), action);
  let timer: ReturnType<typeof setTimeout>;
  const arm = (left: number): void => {
    timer = left > LONGEST_TIMER
      ? setTimeout(() => arm(left - LONGEST_TIMER), LONGEST_TIMER)
      : setTimeout(action, left);
  };
  arm(ms);
  return { [Symbol.dispose]: () => clearTimeout(timer) };
}

/** Calls `action` when `signal` aborts, or now if it has, unless disposed first. */
export function onAbort(signal: AbortSignal | undefined, action: () => void): Disposable {
  if (signal?.aborted) action();
  else signal?.addEventListener("abort", action, { once: true });
  return { [Symbol.dispose]: () => signal?.removeEventListener("abort", action) };
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  using _timer = after(ms, resolve);
  using _abort = onAbort(signal, resolve);
  await promise;
}
