// Creating, changing and removing agents, and forgetting the past.
import type { Definition } from "../../schemas/definition.ts";
import { refused } from "../../schemas/error.ts";
import type { Brief } from "./agent_record.ts";
import {
  type AgentRecord,
  agentsIn,
  agentsWhere,
  ensureMailbox,
  type Kind,
  type Scope,
} from "./agents.ts";
import { forgetTrouble } from "./causes.ts";
import type { Conversation } from "./end_turn.ts";
import { dropFallbacks } from "./fallback.ts";
import { fenceIfNewer } from "./fence.ts";
import { checkSpawn } from "./limits.ts";
import { type MessageRow, messagesWhere, updateMessages } from "./messages.ts";
import { settle } from "./settling.ts";
import { type Sql, type Store, toJson, type Transaction } from "./store.ts";

/** An agent to create. */
export interface NewAgent {
  uid: string;
  address: string;
  kind: Kind;
  definition: Definition;
  continuation: string | null;
  memory?: Record<string, unknown>;
  brief?: Brief;
}

/** Creates an agent, unless its address is taken. Returns whether it did. Limits bind agents only. */
export function createAgent(
  store: Store,
  caller: { address: string; isAgent: boolean },
  agent: NewAgent,
): Promise<boolean> {
  return store.write(async (tx) => {
    if ((await agentsWhere(tx, "address = ?", agent.address)).length > 0) return false;
    if (caller.isAgent) await checkSpawn(tx, caller.address, agent.address);
    await ensureMailbox(tx, caller.address);
    await insertAgent(tx, agent);
    return true;
  });
}

/** Adds the row of an agent whose address is free, and returns its id. */
export async function insertAgent(
  tx: Transaction,
  { uid, address, kind, definition, continuation, memory, brief }: NewAgent,
): Promise<number> {
  const [created] = await tx.all<{ id: number }>(
    `INSERT INTO agents (uid, address, host, kind, definition, continuation, memory, brief)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id`,
    ...[uid, address, tx.host, kind, ...[definition, continuation, memory, brief].map(toJson)],
  );
  await fenceIfNewer(tx, created!, definition);
  return created!.id;
}

/**
 * Replaces the definition, unless it is no longer as `seen`. Returns whether it did. A continuation,
 * or null for none, beats whatever a running turn goes on to store.
 */
export function redefine(
  store: Store,
  seen: AgentRecord,
  { kind, definition, continuation, brief }:
    & Pick<NewAgent, "kind" | "definition" | "brief">
    & Conversation,
): Promise<boolean> {
  return store.write(async (tx) => {
    const changed = await tx.run(
      "UPDATE agents SET definition = ?, kind = ? WHERE id = ? AND definition = ?",
      toJson(definition),
      kind,
      seen.id,
      toJson(seen.stored),
    );
    const vendorsOf = (it: Definition): string | null => toJson([it.runner, it.fallbacks]);
    const isSame = continuation === undefined && vendorsOf(definition) === vendorsOf(seen.stored!);
    if (changed && !isSame) await dropFallbacks(tx, seen);
    if (changed && continuation !== undefined) {
      const reset =
        "UPDATE agents SET continuation = ?, brief = ?, memory = NULL, epoch = epoch + 1 WHERE id = ?";
      await tx.run(reset, toJson(continuation), toJson(brief), seen.id);
    }
    if (!changed) return false;
    await fenceIfNewer(tx, seen, definition);
    await forgetTrouble(tx, seen);
    return true;
  });
}

const UNSETTLED = "state IN ('pending', 'in_turn', 'scheduled', 'parked')";
const HAS_UNSETTLED = `EXISTS (SELECT 1 FROM messages WHERE agent_id = agents.id AND ${UNSETTLED})`;

async function refuseIfUnsettled(sql: Sql, scope: Scope, condition: string): Promise<void> {
  const [busy] = await agentsIn(sql, scope, condition);
  if (!busy) return;
  throw refused(
    "unsettled_mail",
    `Cannot remove ${busy.address}: it has mail that is not settled. Let it finish, or use ` +
      "--force to stop it and drop that mail.",
    busy.address,
  );
}

/** Removes the agents of a scope with all their mail. Even `force` removes none in mid-turn. */
export function removeAgents(
  store: Store,
  scope: Scope,
  force: boolean,
): Promise<AgentRecord[]> {
  return store.write(async (tx) => {
    await refuseIfUnsettled(tx, scope, force ? "turn_id IS NOT NULL" : HAS_UNSETTLED);
    const removed = await agentsIn(tx, scope);
    const dropped: MessageRow[][] = [];
    for (const { id } of removed) {
      dropped.push(await messagesWhere(tx, `agent_id = ? AND ${UNSETTLED}`, id));
      // First of all, so that no join or parked mail of theirs goes on because another's is dropped.
      await updateMessages(tx, dropped.at(-1)!, "state = 'withdrawn'");
      await tx.run("DELETE FROM agents WHERE id = ?", id);
    }
    for (const [i, agent] of removed.entries()) {
      await settle(tx, agent, dropped[i]!, { state: "removed" });
      const its = "SELECT id FROM messages WHERE agent_id = ?";
      await tx.run(`DELETE FROM inputs WHERE message_id IN (${its})`, agent.id);
      for (const table of ["messages", "tokens", "turns", "pauses", "grants"]) {
        await tx.run(`DELETE FROM ${table} WHERE agent_id = ?`, agent.id);
      }
    }
    return removed;
  }, { halts: true });
}

const PRUNE_CHUNK = 5000;

/** It is an open question, or an input of a join that is not settled. */
const IS_NEEDED = `EXISTS (SELECT 1 FROM questions WHERE questions.id = old.id)
  OR EXISTS (SELECT 1 FROM inputs JOIN messages ON messages.id = message_id
    WHERE input_id = old.id AND messages.${UNSETTLED})`;

/** Forgets an agent's settled mail and turns from before a time. Returns how many messages went. */
export async function pruneMail(store: Store, agent: AgentRecord, before: number): Promise<number> {
  // In several transactions, so that a long history does not keep senders waiting.
  for (let total = 0;;) {
    const count = await store.write(async (tx) => {
      const pruned = await tx.all<{ id: number; input_count: number }>(
        `DELETE FROM messages WHERE id IN (SELECT id FROM messages old WHERE agent_id = ?
           AND state IN ('done', 'dead', 'withdrawn') AND settled_at <= ? AND NOT (${IS_NEEDED})
           LIMIT ${PRUNE_CHUNK}) RETURNING id, input_count`,
        agent.id,
        before,
      );
      const joins = pruned.filter((it) => it.input_count > 0);
      for (const { id } of joins) await tx.run("DELETE FROM inputs WHERE message_id = ?", id);
      const count = pruned.length;
      if (count < PRUNE_CHUNK) {
        // The last of these may still go on.
        await tx.run(
          `DELETE FROM pauses WHERE agent_id = ?
           AND id < (SELECT max(id) FROM pauses WHERE agent_id = ? AND began_at <= ?)`,
          agent.id,
          agent.id,
          before,
        );
        await tx.run(
          `DELETE FROM turns WHERE agent_id = ? AND ended_at <= ? AND number NOT IN (SELECT turn
             FROM messages WHERE agent_id = ? AND state = 'done' AND settled_at <= ? AND turn > 0)`,
          ...[agent.id, before, agent.id, before],
        );
      }
      return count;
    });
    total += count;
    if (count < PRUNE_CHUNK) return total;
  }
}
