import type { Message } from "../../schemas/mail.ts";
import { byteLength } from "../util/bytes.ts";
import { type Param, type Sql, toJson } from "./store.ts";

/** A message's row, as it is first written. */
export interface NewMessage {
  agentId: number;
  sender: string;
  sentAt: number;
  text: string;
  hops: number;
  notify?: boolean;
  verified?: boolean;
  locator?: string | null;
  key?: string;
  about?: number;
  outcome?: Message["outcome"];
}

const ROWS_A_STATEMENT = 100;

/** Adds messages, and returns their ids in order. */
export async function insertMessages(sql: Sql, messages: NewMessage[]): Promise<number[]> {
  const ids: number[] = [];
  for (let at = 0; at < messages.length; at += ROWS_A_STATEMENT) {
    const some = messages.slice(at, at + ROWS_A_STATEMENT);
    const params: Param[] = [];
    for (const m of some) {
      params.push(m.agentId, m.sender, m.sentAt, byteLength(m.text), m.hops, m.notify ? 1 : 0);
      params.push(m.verified ? 1 : 0, toJson(m.locator), toJson(m.key), m.about ?? null);
      params.push(m.outcome ?? null, JSON.stringify(m.text));
    }
    const rows = await sql.all<{ id: number }>(
      `INSERT INTO messages (agent_id, sender, sent_at, size, hops, notify, verified, locator,
         replace_key, about, outcome, text)
       VALUES ${"(?,?,?,?,?,?,?,?,?,?,?,?),".repeat(some.length).slice(0, -1)} RETURNING id`,
      ...params,
    );
    ids.push(...rows.map((row) => row.id).sort((a, b) => a - b));
  }
  return ids;
}
