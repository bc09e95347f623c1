// Waiting on agents: keeping them awake meanwhile, and telling the store when a turn does it.
import { RouseError, warningItem } from "../../schemas/error.ts";
import type { ErrorItem } from "../../schemas/stream.ts";
import { hasOwner } from "../delivery/agent_lock.ts";
import type { Context } from "../delivery/context.ts";
import { isHere } from "../delivery/hosts.ts";
import { regainSlot } from "../delivery/slot_line.ts";
import { wakeErrors } from "../delivery/wake.ts";
import type { AgentRecord } from "../store/agents.ts";
import { outageText } from "../store/outage.ts";
import { holdWait, LEASE_MS } from "../store/waits.ts";
import { ticks } from "../util/bell.ts";

const PROBE_EVERY_MS = 200;
// Each probe of another host is a write. Its watcher gets a few of them to come back in.
const PROBE_ELSEWHERE_EVERY_MS = 1000;
const OFFLINE_IN_A_ROW = 3;
const OWNER_DEATHS_IN_A_ROW = 5;

/** One command's wait. Inside a turn it gives up the turn's slot until disposed. */
export class Waiter implements AsyncDisposable {
  readonly #lease = crypto.randomUUID();
  readonly #warned = new Set<number>();
  #held: { at: number; targets: string } | undefined;
  #probedAt = -Infinity;
  #probedElsewhereAt: number;
  #deaths = 0;
  #offline = 0;

  constructor(private readonly context: Context) {
    this.#probedElsewhereAt = context.now();
  }

  /** Yields now, and whenever the store may have changed. Throws when the wait is given up. */
  async *changes(...more: Parameters<typeof ticks>[0]): AsyncGenerator<void> {
    yield* ticks([this.context.bell("changed"), ...more], this.context.signal, 250);
    this.context.signal.throwIfAborted();
  }

  /** A warning for each of these agents that waits for its service, the first time. */
  outagesOf(agents: AgentRecord[]): ErrorItem[] {
    const down = agents.filter((it) =>
      it.waiting?.reason === "service" && !this.#warned.has(it.id)
    );
    for (const { id } of down) this.#warned.add(id);
    return down.map((it) => warningItem("service_unavailable", outageText(it), it.address));
  }

  /** Says whom this command waits for. Call it at each look. Throws if that would deadlock. */
  async waitsFor(targets: AgentRecord[]): Promise<void> {
    const { caller: { turn }, now } = this.context;
    if (turn === null) return;
    const held = { at: now(), targets: targets.map(({ id }) => id).join() };
    if (held.targets === this.#held?.targets && held.at - this.#held.at < LEASE_MS / 3) return;
    this.context.trapSignals?.();
    await holdWait(await this.context.store(), { lease: this.#lease, turn }, targets);
    this.#held = held;
  }

  /** Wakes those of these agents that lack an owner. Returns the errors of any that cannot be. */
  async keepAwake(agents: AgentRecord[]): Promise<ErrorItem[]> {
    if (this.context.now() - this.#probedAt < PROBE_EVERY_MS) return [];
    this.#probedAt = this.context.now();
    const store = await this.context.store();
    const elsewhere = this.#probedAt - this.#probedElsewhereAt >= PROBE_ELSEWHERE_EVERY_MS;
    const asleep = agents.filter((agent) =>
      isHere(store, agent) ? !hasOwner(this.context, agent) : elsewhere
    );
    try {
      const errors = await wakeErrors(this.context, asleep.map(({ address }) => address));
      this.#deaths = 0;
      if (!elsewhere) return errors;
      this.#probedElsewhereAt = this.context.now();
      const others = errors.filter(({ code }) => code !== "host_offline");
      this.#offline = others.length < errors.length ? this.#offline + 1 : 0;
      return this.#offline < OFFLINE_IN_A_ROW ? others : errors;
    } catch (error) {
      const died = error instanceof RouseError && error.code === "owner_died";
      if (!died || ++this.#deaths === OWNER_DEATHS_IN_A_ROW) throw error;
      return [];
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { turn } = this.context.caller;
    if (this.#held) await regainSlot(this.context, { lease: this.#lease, turn: turn! });
  }
}
