// Turns that wait on other agents: they hold no slot, and must not wait in a circle.
import { refused } from "../../schemas/error.ts";
import {
  agentInTurn,
  type AgentRecord,
  agentsIn,
  HAS_MAIL,
  HAS_WORK,
  type Scope,
} from "./agents.ts";
import { limitsIn, slotsFor, slotsInUse } from "./limits.ts";
import type { Sql, Store } from "./store.ts";

/** A wait that is not renewed for this long is forgotten. */
export const LEASE_MS = 9000;

/** One command's wait, from inside a turn. */
export interface Wait {
  lease: string;
  turn: string;
}

/** Records or renews a wait on these agents. One that would close a cycle is refused. */
export function holdWait(store: Store, wait: Wait, targets: AgentRecord[]): Promise<void> {
  return store.write(async (sql) => {
    const now = store.now();
    await sql.run("DELETE FROM waits WHERE lease = ? OR expires_at <= ?", wait.lease, now);
    const waiter = await agentInTurn(sql, wait.turn);
    if (!waiter) return;
    for (const target of targets) {
      if (!await leadsTo(sql, target.id, waiter.id)) continue;
      throw refused(
        "would_deadlock",
        `Cannot wait for ${target.address}: it cannot finish until this turn of ${waiter.address} ` +
          "does. Send with --notify in place of --wait, and end the turn.",
        target.address,
      );
    }
    for (const target of [null, ...targets]) {
      const row = [wait.lease, waiter.id, target?.id ?? null, now + LEASE_MS];
      await sql.run("INSERT INTO waits VALUES (?, ?, ?, ?)", ...row);
    }
  });
}

async function leadsTo(sql: Sql, from: number, goal: number): Promise<boolean> {
  const reached = new Set([from]);
  for (const id of reached) {
    const query = "SELECT target_id FROM waits WHERE agent_id = ? AND target_id IS NOT NULL";
    for (const row of await sql.all<{ target_id: number }>(query, id)) reached.add(row.target_id);
  }
  return reached.has(goal);
}

/** Ends a wait. With `needsSlot`, only if the turn can have a slot again; returns whether it did. */
export function endWait(store: Store, wait: Wait, needsSlot: boolean): Promise<boolean> {
  return store.write(async (sql) => {
    const waiter = needsSlot ? await agentInTurn(sql, wait.turn) : undefined;
    const full = waiter &&
      await slotsInUse(sql, waiter.kind, store.now()) >= slotsFor(await limitsIn(sql), waiter.kind);
    if (!full) await sql.run("DELETE FROM waits WHERE lease = ?", wait.lease);
    return !full;
  });
}

/**
 * The agents of a scope that have work, less those at `ignored` addresses. If there is none, also
 * all the others as they are at that same moment.
 */
export function surveyWork(
  store: Store,
  scope: Scope,
  ignored: Set<string | undefined>,
): Promise<{ working: AgentRecord[]; resting?: { agent: AgentRecord; hasMail: boolean }[] }> {
  return store.read(async (sql) => {
    const busy = await agentsIn(sql, scope, HAS_WORK);
    const working = busy.filter(({ address }) => !ignored.has(address));
    if (working.length > 0) return { working };
    const idle = await agentsIn(sql, scope, `kind <> 'mailbox' AND NOT ${HAS_MAIL}`);
    const halted = await agentsIn(sql, scope, `halt IS NOT NULL AND ${HAS_MAIL}`);
    const resting = [...halted, ...idle].map((agent, i) => ({ agent, hasMail: i < halted.length }));
    return { working, resting };
  });
}
