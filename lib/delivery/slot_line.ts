import { type Bell, ticks } from "../process/bell.ts";
import { isLocked } from "../process/lock.ts";
import { slotClaimants, vacateSlots } from "../store/limits.ts";
import type { Context } from "./context.ts";
import { isHere } from "./hosts.ts";
import { lockPath } from "./paths.ts";

const REAP_EVERY_MS = 1000;

/**
 * One owner's agents that wait for a slot of one kind. The store keeps the order of the whole
 * fleet. Here only the first asks it again, so that a long line costs no more than a short one.
 */
export class SlotLine {
  readonly #context: Context;
  readonly #places = new Map<Bell, number>();
  #watching: { stop: AbortController; done: Promise<void> } | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Stands in line with a ticket. `bell` rings whenever asking again could help. */
  stand(bell: Bell, ticket: number): void {
    this.#places.set(bell, ticket);
    if (this.#watching) return;
    const stop = new AbortController();
    this.#watching = { stop, done: this.#watch(stop.signal) };
  }

  /** Leaves the line, if in it. */
  async leave(bell: Bell): Promise<void> {
    if (!this.#places.delete(bell)) return;
    if (this.#places.size > 0) return this.#callFirst();
    const { stop, done } = this.#watching!;
    this.#watching = undefined;
    stop.abort();
    await done;
  }

  #callFirst(): void {
    let first: [Bell, number] | undefined;
    for (const place of this.#places) if (!first || place[1] < first[1]) first = place;
    first?.[0].ring();
  }

  async #watch(signal: AbortSignal): Promise<void> {
    let reapedAt = 0;
    for await (const _ of ticks([this.#context.bell("changed")], signal)) {
      if (this.#context.now() - reapedAt >= REAP_EVERY_MS) {
        reapedAt = this.#context.now();
        await this.#reap().catch(() => {});
      }
      this.#callFirst();
    }
  }

  /** Slots and places in line die with their holder, which only the locks can tell. */
  async #reap(): Promise<void> {
    const store = await this.#context.store();
    const dead = (await slotClaimants(store))
      .filter((agent) => isHere(store, agent) && !isLocked(lockPath(this.#context.home(), agent)));
    if (dead.length > 0) await vacateSlots(store, dead);
  }
}
