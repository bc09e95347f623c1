import { agentsIn, type Scope, selectInScope } from "./agents.ts";
import { type Bit, fromJson, type Store } from "./store.ts";

/** How much of an agent's mail is dead, and the newest such message. */
export interface DeadMail {
  address: string;
  count: number;
  id: number;
  reason: string | null;
}

/** The dead mail of each agent in a scope that has any. */
export function deadMail(store: Store, scope: Scope): Promise<DeadMail[]> {
  const dead = "FROM messages WHERE agent_id = agents.id AND state = 'dead'";
  const newest = `${dead} ORDER BY messages.id DESC LIMIT 1`;
  const columns = `address, (SELECT count(*) ${dead}) AS count,
    (SELECT messages.id ${newest}) AS id, (SELECT reason ${newest}) AS reason`;
  return store.read(async (sql) => {
    const rows = await selectInScope<DeadMail>(sql, scope, columns, `EXISTS (SELECT 1 ${dead})`);
    return rows.map((row) => ({ ...row, reason: fromJson(row.reason) }));
  });
}

/** One death of a message, which a retry may follow with another. */
export interface Death {
  id: number;
  attempt: number;
  address: string;
  reason: string | null;
  /** True if no waiting command has reported it. */
  unreported: boolean;
}

/** The dead mail of a scope, oldest first. */
export function deathsIn(store: Store, scope: Scope): Promise<Death[]> {
  const dead = "FROM messages WHERE agent_id = agents.id AND state = 'dead'";
  return store.read(async (sql) => {
    const deaths: Death[] = [];
    for (const { id, address } of await agentsIn(sql, scope, `EXISTS (SELECT 1 ${dead})`)) {
      const rows = await sql.all<Omit<Death, "unreported"> & { unreported: Bit }>(
        "SELECT id, attempt, reason, unreported FROM messages WHERE agent_id = ? AND state = 'dead'",
        id,
      );
      for (const row of rows) {
        deaths.push({
          ...row,
          address,
          reason: fromJson(row.reason),
          unreported: !!row.unreported,
        });
      }
    }
    return deaths.sort((a, b) => a.id - b.id);
  });
}

/** Notes that a waiting command has reported these deaths. */
export async function markReported(
  store: Store,
  deaths: Pick<Death, "id" | "attempt">[],
): Promise<void> {
  if (deaths.length === 0) return;
  await store.write(async (tx) => {
    for (const { id, attempt } of deaths) {
      await tx.run("UPDATE messages SET unreported = 0 WHERE id = ? AND attempt = ?", id, attempt);
    }
  });
}
