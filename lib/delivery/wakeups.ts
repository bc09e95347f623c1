import type { ErrorItem } from "../../schemas/stream.ts";

/** Wakes agents that have work, and returns the errors of those that cannot be woken. */
export type Waker = (addresses: string[]) => Promise<ErrorItem[]>;

/** The wake-ups that one command owes. Each starts at once, and the command outlasts them all. */
export class Wakeups {
  #running: Promise<ErrorItem[]>[] = [];

  /** An owner puts its own `waker` in, since it reports errors as they come. */
  constructor(public waker: Waker) {}

  /** Starts to wake those of these agents that have work. */
  owe(addresses: string[]): void {
    const waking = this.waker(addresses);
    this.#running.push(waking);
    // Forgotten unless there is something to report, or a command that lasts would keep them all.
    waking.then((errors) => {
      if (errors.length === 0) this.#running = this.#running.filter((it) => it !== waking);
    }, () => {});
  }

  /** Waits for all that were started, and returns their errors. A fatal one is thrown. */
  async settled(): Promise<ErrorItem[]> {
    const running = this.#running.splice(0);
    await Promise.allSettled(running);
    return (await Promise.all(running)).flat();
  }
}
