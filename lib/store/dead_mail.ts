import { type Scope, selectInScope } from "./agents.ts";
import { fromJson, type Store } from "./store.ts";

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
