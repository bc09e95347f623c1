// Turns that have ended.
import type { TurnEnded } from "../../schemas/stream.ts";
import { first, type Sql } from "./store.ts";

/** What is stored with a turn's end, and is no part of the item. */
export interface History {
  started_at: number;
  /** The mail that it held at its end: its batch, and what it took meanwhile. */
  message_ids: number[];
}

/** The column `turns.ended`. A turn of an older release has no history. */
export function storedTurn(json: string): { ended: TurnEnded; history?: History } {
  const { history, ...ended } = JSON.parse(json);
  return { ended, history };
}

/** The ids of the mail that a turn held at its end. */
export async function mailOfTurn(
  sql: Sql,
  agent: { id: number },
  turn: number,
): Promise<number[]> {
  const query = "SELECT ended FROM turns WHERE agent_id = ? AND number = ?";
  const row = await first<{ ended: string }>(sql, query, agent.id, turn);
  return (row && storedTurn(row.ended).history?.message_ids) ?? [];
}
