// What happens during a turn, and closing it.
import type { Message } from "../../schemas/mail.ts";
import type { Usage } from "../../schemas/parts.ts";
import type { TurnEnded, Waiting } from "../../schemas/stream.ts";
import { DRAINING, ranByOf } from "./agent_record.ts";
import { agentById, type AgentRecord, agentsWhere } from "./agents.ts";
import { alertPager } from "./alerts.ts";
import { decideFate, type Ruling } from "./causes.ts";
import { AT_REST, haltAgent } from "./halting.ts";
import { recordSpend } from "./limits.ts";
import { messageItems } from "./message_items.ts";
import { messageRows } from "./messages.ts";
import { setState } from "./pauses.ts";
import { fillPools } from "./pools.ts";
import { type Param, setColumns, type Store, toJson } from "./store.ts";
import { type History, storedTurn } from "./turns.ts";

const RESULT_PREVIEW = 2000;

/** A conversation's token and the runner's notes. Undefined leaves each as it is. */
export interface Conversation {
  continuation?: string | null;
  memory?: Record<string, unknown>;
}

/** How a turn ended, in the terms that decide the fate of its mail. */
export interface Closing extends Conversation, Partial<Ruling> {
  ended: Omit<TurnEnded, "type" | "turn">;
}

/**
 * Closes the turn with this id: its mail, continuation, result and notices. Returns its end and
 * whether more mail waits, or null if the turn is not open.
 */
export function endTurn(
  store: Store,
  turnId: string,
  closing: Closing,
): Promise<{ ended: TurnEnded; more: boolean } | null> {
  const texts = (): string[] => [JSON.stringify(closing.ended.result).slice(1, -1)];
  return store.write(async (tx) => {
    const [agent] = await agentsWhere(tx, "turn_id = ?", turnId);
    if (!agent) return null;
    const now = tx.now;
    const at = new Date(now).toISOString();
    const ended: TurnEnded = { type: "TurnEnded", turn: agent.turns, at, ...closing.ended };
    const { runner, model, epoch } = agent.turn!;
    if (runner) Object.assign(ended, ranByOf({ runner, model: model ?? null }));
    const history: History = {
      started_at: agent.turn!.startedAt,
      message_ids: (await messageRows(tx, agent, "in_turn")).map(({ id }) => id),
    };
    // What a stop does to a program is no fault of its mail.
    const isCut = agent.interrupt && ended.outcome !== "ok";
    const reason = agent.interruptedBy && !agent.halt
      ? `Message ${agent.interruptedBy} interrupted it.`
      : "The agent was stopped.";
    if (isCut) Object.assign(ended, { outcome: "interrupted", reason });
    const cause = isCut ? "interrupted" : closing.cause ?? ended.outcome;
    const block = await decideFate(tx, agent, ended, { ...closing, cause });
    const more = !agent.halt && (await messageRows(tx, agent, "pending", 1)).length > 0;
    await setState(tx, agent, {
      ...AT_REST,
      ...conversationColumns(agent, epoch, closing),
      ...ended.outcome === "ok" && agent.epoch === epoch && { brief: null },
      draining: more ? DRAINING : 0,
      slot: 0,
      fence: agent.isFenced ? agent.turns : null,
      turn_id: null,
      interrupt: 0,
      total_usage: toJson(addUsage(agent.usage, ended.usage)),
      last_turn: toJson(summaryOf(ended, agent.turn!.startedAt, now)),
    });
    await tx.run(
      "INSERT INTO turns VALUES (?, ?, ?, ?)",
      agent.id,
      ended.turn,
      now,
      toJson({ ...ended, history }),
    );
    await tx.run("DELETE FROM waits WHERE agent_id = ?", agent.id);
    if (agent.kind === "model") await recordSpend(tx, agent, ended.usage, now);
    if (block) await haltAgent(tx, agent, "blocked", block);
    await fillPools(tx, [agent]);
    return { ended, more };
  }, { texts });
}

/** Nothing, if the conversation was reset after `epoch`. */
function conversationColumns(
  agent: AgentRecord,
  epoch: number,
  { continuation, memory }: Conversation,
): Record<string, Param> {
  if (agent.epoch !== epoch) return {};
  return {
    ...(continuation !== undefined && { continuation: toJson(continuation) }),
    ...((memory !== undefined || continuation === null) && { memory: toJson(memory) }),
  };
}

/** The sum of two usages, either of which may be unknown. */
export function addUsage(total: Usage | null, turn: Usage | null | undefined): Usage | null {
  if (!total || !turn) return turn ?? total;
  const sum = { ...total };
  for (const [name, amount] of Object.entries(turn) as [keyof Usage, number | undefined][]) {
    if (amount !== undefined) sum[name] = +((sum[name] ?? 0) + amount).toFixed(9);
  }
  return sum;
}

function summaryOf(ended: TurnEnded, startedAt: number, now: number): AgentRecord["lastTurn"] {
  const { turn, outcome, result, reason, caveats, runner, model } = ended;
  const cut = result !== null && result.length > RESULT_PREVIEW;
  return {
    turn,
    outcome,
    result: cut ? result.slice(0, RESULT_PREVIEW).toWellFormed() : result,
    ...(cut && { truncated: true }),
    reason,
    ...{ caveats, runner, model },
    started_at: new Date(startedAt).toISOString(),
    ended_at: new Date(now).toISOString(),
  };
}

/** Stores the conversation at once, unless it was reset since `seen` was read. */
export function saveConversation(
  store: Store,
  seen: AgentRecord,
  conversation: Conversation,
): Promise<void> {
  return store.write(async (tx) => {
    const agent = await agentById(tx, seen.id);
    const epoch = seen.turnId ? seen.turn!.epoch : seen.epoch;
    const columns = agent ? conversationColumns(agent, epoch, conversation) : {};
    if (Object.keys(columns).length > 0) await setColumns(tx, "agents", seen.id, columns);
  });
}

/** Says why an agent's owner is waiting, or that it no longer is. `alarms` also tells the pager. */
export async function setWaiting(
  store: Store,
  agent: AgentRecord,
  waiting: Omit<Waiting, "type"> | null,
  alarms = false,
): Promise<void> {
  const columns = { draining: DRAINING, waiting: toJson(waiting), ticket: null };
  await store.write(async (tx) => {
    const before = await agentById(tx, agent.id);
    if (!before) return;
    await setState(tx, before, columns);
    if (!alarms || !waiting || toJson(before.waiting) === columns.waiting) return;
    const [head] = [
      ...await messageRows(tx, agent, "in_turn", 1),
      ...await messageRows(tx, agent, "pending", 1),
    ];
    const text = `${agent.address} waits for a person. ${waiting.detail}`;
    if (head) await alertPager(tx, agent, head, "waiting", text);
  });
}

/** The mail of an agent's open turn. */
export function mailInTurn(store: Store, agent: AgentRecord): Promise<Message[]> {
  return store.read(async (sql) =>
    await messageItems(sql, await messageRows(sql, agent, "in_turn"))
  );
}

/** The end of the first turn after `after` and up to `upTo` that the store still has. */
export function nextTurnEnd(
  store: Store,
  agent: AgentRecord,
  after: number,
  upTo: number,
): Promise<TurnEnded | undefined> {
  return store.read(async (sql) => {
    const [row] = await sql.all<{ ended: string }>(
      `SELECT ended FROM turns WHERE agent_id = ? AND number > ? AND number <= ?
       ORDER BY number LIMIT 1`,
      agent.id,
      after,
      upTo,
    );
    return row && storedTurn(row.ended).ended;
  });
}
