// Turns that wait on other agents: they hold no slot, and must not wait in a circle.
import { refused } from "../../schemas/error.ts";
import type { Question } from "../../schemas/mail.ts";
import {
  agentInTurn,
  type AgentRecord,
  agentsIn,
  HAS_MAIL,
  HAS_WORK,
  type Scope,
} from "./agents.ts";
import type { FailedInput } from "./joins.ts";
import { freeSlots, limitsIn } from "./limits.ts";
import { prospectsOf, waitingMail } from "./prospects.ts";
import type { Param, Sql, Store } from "./store.ts";

/** A wait that is not renewed for this long is forgotten. */
export const LEASE_MS = 9000;

const INSERT = "INSERT INTO waits VALUES (?, ?, ?, ?)";

/** One command's wait, from inside a turn. */
export interface Wait {
  lease: string;
  turn: string;
}

/** Records or renews a wait on these agents. One that would close a cycle is refused. */
export function holdWait(store: Store, wait: Wait, targets: AgentRecord[]): Promise<void> {
  return store.write(async (tx) => {
    const now = tx.now;
    await tx.run("DELETE FROM waits WHERE lease = ? OR expires_at <= ?", wait.lease, now);
    const waiter = await agentInTurn(tx, wait.turn);
    if (!waiter) return;
    for (const target of targets) {
      if (!await leadsTo(tx, target.id, waiter.id)) continue;
      throw refused(
        "would_deadlock",
        `Cannot wait for ${target.address}: it cannot finish until this turn of ${waiter.address} ` +
          "does. Send with --notify in place of --wait, and end the turn.",
        target.address,
      );
    }
    for (const target of [null, ...targets]) {
      await tx.run(INSERT, wait.lease, waiter.id, target?.id ?? null, now + LEASE_MS);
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

/** Ends a wait at once, even if the turn then runs beyond the limit. */
export async function dropWait(store: Store, wait: Wait): Promise<void> {
  await store.write((tx) => tx.run("DELETE FROM waits WHERE lease = ?", wait.lease));
}

/** Ends a wait if the turn can have a slot again, and else reserves the next. Returns which. */
export function endWait(store: Store, { lease, turn }: Wait): Promise<boolean> {
  return store.write(async (tx) => {
    const now = tx.now;
    const waiter = await agentInTurn(tx, turn);
    const has = async (condition: string, ...params: Param[]): Promise<boolean> =>
      (await tx.all(`SELECT 1 FROM waits WHERE ${condition}`, ...params)).length > 0;
    // Of a turn's several waits, only the last to end takes the slot.
    const isOver = !waiter ||
      await has("agent_id = ? AND lease <> ? AND expires_at > ?", waiter.id, lease, now) ||
      await freeSlots(tx, await limitsIn(tx), { kind: waiter.kind, now, turn: "back" }) > 0;
    const fresh = "lease = ? AND target_id = agent_id AND expires_at > ?";
    // Every write rings the bell that has this tried again.
    if (!isOver && await has(fresh, lease, now + LEASE_MS * 2 / 3)) return false;
    await tx.run("DELETE FROM waits WHERE lease = ?", lease);
    if (!isOver) await tx.run(INSERT, lease, waiter.id, waiter.id, now + LEASE_MS);
    return isOver;
  });
}

/** How things stand once nothing that a scope waits for is under way. */
export interface Rest {
  idle: AgentRecord[];
  /** Those that keep mail which the scope has or waits for. */
  halted: AgentRecord[];
  questions: Question[];
  failed: FailedInput[];
}

/**
 * The agents that have work, in a scope or for its joins and parked mail, less those at `ignored`
 * addresses. If there is none, also how things stand at that same moment.
 */
export function surveyWork(
  store: Store,
  scope: Scope,
  ignored: Set<string | undefined>,
): Promise<{ working: AgentRecord[]; rest?: Rest }> {
  const counts = ({ address, halt }: AgentRecord): boolean => !halt && !ignored.has(address);
  return store.read(async (sql) => {
    const working = (await agentsIn(sql, scope, HAS_WORK)).filter(counts);
    if (working.length > 0) return { working };
    const { agents, parkedAt, questions, failed } = await prospectsOf(
      sql,
      await waitingMail(sql, scope),
    );
    if (agents.some(counts)) return { working: agents.filter(counts) };
    const own = await agentsIn(sql, scope, `halt IS NOT NULL AND ${HAS_MAIL}`);
    const halted = new Map(
      [...own, ...agents, ...parkedAt].filter((it) => it.halt).map((it) => [it.id, it]),
    );
    const parked = new Set(parkedAt.map(({ id }) => id));
    const idle = (await agentsIn(sql, scope, `kind <> 'mailbox' AND NOT ${HAS_MAIL}`))
      .filter((it) => !halted.has(it.id) && !parked.has(it.id));
    return { working, rest: { idle, halted: [...halted.values()], questions, failed } };
  });
}
