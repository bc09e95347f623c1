// Stopping, blocking and resuming agents.
import { agentById, type AgentRecord, agentsIn, type Scope } from "./agents.ts";
import { messageRows } from "./messages.ts";
import { notify } from "./notices.ts";
import { hopsFrom } from "./sending.ts";
import { setColumns, type Sql, type Store, toJson } from "./store.ts";

/** The columns of an agent that no owner is working on. */
export const AT_REST = { draining: 0, waiting: null, ticket: null } as const;

/** Halts an agent that is not halted yet, and says so by mail. Returns the addresses to wake. */
export async function haltAgent(
  sql: Sql,
  store: Store,
  agent: AgentRecord,
  halt: "blocked" | "held",
  reason: string,
): Promise<string[]> {
  if (agent.halt) return [];
  await setColumns(sql, "agents", agent.id, { ...AT_REST, halt, halt_reason: toJson(reason) });
  const mail = await messageRows(sql, agent, "pending", halt === "held" ? 1 : undefined);
  return await notify(sql, store, agent, mail, halt, reason);
}

/** Blocks an agent between turns, if it has mail to run. Returns the addresses to wake. */
export function block(store: Store, { id }: AgentRecord, reason: string): Promise<string[]> {
  return store.write(async (sql) => {
    const agent = await agentById(sql, id);
    if (!agent || (await messageRows(sql, agent, "pending", 1)).length === 0) return [];
    return await haltAgent(sql, store, agent, "blocked", reason);
  });
}

/** Notes that an owner left on purpose, so that the agent does not count as stalled. */
export async function leave(store: Store, agent: { id: number }): Promise<void> {
  await store.write((sql) =>
    sql.run(
      `UPDATE agents SET draining = 0, waiting = NULL, ticket = NULL
       WHERE id = ? AND draining = 1 AND turn_id IS NULL`,
      agent.id,
    )
  );
}

/** Marks the agents of a scope as stopped, and their open turns as to be ended. */
export function markStopped(store: Store, scope: Scope): Promise<AgentRecord[]> {
  return store.write(async (sql) => {
    const agents = await agentsIn(sql, scope, "kind <> 'mailbox'");
    for (const agent of agents) {
      // A hold stays, or stop and resume would get an agent around a limit.
      const halt = agent.halt !== "held" && { halt: "stopped", halt_reason: null };
      const turn = { interrupt: agent.turnId ? 1 : 0, draining: agent.turnId ? 1 : 0 };
      await setColumns(sql, "agents", agent.id, { ...AT_REST, ...halt, ...turn });
    }
    return agents;
  }, { halts: true });
}

/** Lets halted agents go on. `checkHold` throws if the caller may not lift a hold. */
export function markResumed(
  store: Store,
  scope: Scope,
  checkHold: (agent: AgentRecord) => void,
  turn: string | null = null,
): Promise<void> {
  return store.write(async (sql) => {
    const pending = "WHERE agent_id = ? AND state = 'pending'";
    const hops = await hopsFrom(sql, turn);
    for (const agent of await agentsIn(sql, scope, "halt IS NOT NULL")) {
      if (agent.halt === "held") {
        checkHold(agent);
        await sql.run(`UPDATE messages SET excused = 1, hops = 0 ${pending}`, agent.id);
      } else if (agent.halt === "blocked") {
        // As for a send, or a turn could resume at each notice of the block for ever.
        const chain = `UPDATE messages SET excused = 0, hops = ? ${pending} AND hops < ?`;
        await sql.run(chain, hops, agent.id, hops);
      }
      await setColumns(sql, "agents", agent.id, { halt: null, halt_reason: null });
    }
  });
}
