// `setTimeout` first loads Node's timers, which takes a quarter of a start-up. A timeout signal does
// not, but it cannot be cancelled, only ignored, so a long delay is a row of short ones.
const LONGEST_STEP_MS = 5000;

/** Calls `action` after `ms`, however long that is, unless disposed first. */
export function after(ms: number, action: () => void): Disposable {
  const due = performance.now() + ms;
  let step: Disposable;
  const wait = (left: number): void => {
    const signal = AbortSignal.timeout(Math.max(Math.ceil(Math.min(left, LONGEST_STEP_MS)), 0));
    step = onAbort(signal, left > LONGEST_STEP_MS ? () => wait(due - performance.now()) : action);
  };
  wait(ms);
  return { [Symbol.dispose]: () => step[Symbol.dispose]() };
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
