// Turns that have ended.
import type { TurnEnded } from "../../schemas/stream.ts";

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
