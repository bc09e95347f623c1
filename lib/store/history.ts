// An agent's past, for a conversation that has missed it.
import type { Message } from "../../schemas/mail.ts";
import type { TurnEnded } from "../../schemas/stream.ts";
import type { AgentRecord } from "./agent_record.ts";
import { messageItems } from "./message_items.ts";
import { messagesWhere } from "./messages.ts";
import { first, type Store } from "./store.ts";
import { storedTurn } from "./turns.ts";

/** A turn, with the mail of it that the store still has. */
export interface PastTurn {
  ended: TurnEnded;
  mail: Message[];
}

/** The agent's turns after this one, newest first. */
export async function* turnsAfter(
  store: Store,
  agent: AgentRecord,
  after: number,
): AsyncGenerator<PastTurn> {
  for (let before = agent.turns + 1;;) {
    const turn = await store.read(async (sql) => {
      const row = await first<{ ended: string }>(
        sql,
        "SELECT ended FROM turns WHERE agent_id = ? AND number > ? AND number < ? ORDER BY number DESC LIMIT 1",
        ...[agent.id, after, before],
      );
      if (!row) return null;
      const { ended, history } = storedTurn(row.ended);
      const ids = history?.message_ids.map((id) => ({ id })) ??
        await messagesWhere(
          sql,
          "agent_id = ? AND state = 'done' AND turn = ?",
          agent.id,
          ended.turn,
        );
      return { ended, mail: await messageItems(sql, ids) };
    });
    if (!turn) return;
    before = turn.ended.turn;
    yield turn;
  }
}
