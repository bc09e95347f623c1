// What a sender has queued already.
import type { Message } from "../../schemas/mail.ts";
import type { MessageDraft } from "./drafts.ts";
import { messageItems } from "./message_items.ts";
import { type MessageRow, messagesWhere } from "./messages.ts";
import { first, type Store, toJson } from "./store.ts";

const BETWEEN = "agent_id = (SELECT id FROM agents WHERE address = ?) AND sender = ?";

/** The digest of the text that a draft's token was used for, if it was. */
export async function digestSent(
  store: Store,
  sender: string,
  { to, once }: MessageDraft,
): Promise<string | undefined> {
  const query = `SELECT digest FROM tokens WHERE ${BETWEEN} AND token = ?`;
  const params = [to, sender, toJson(once?.token)];
  return (await store.read((sql) => first<{ digest: string }>(sql, query, ...params)))?.digest;
}

/** The recurring mail that a draft's key would replace. */
export function recurringSent(
  store: Store,
  sender: string,
  { to, key }: MessageDraft,
): Promise<{ row: MessageRow; message: Message } | undefined> {
  const condition =
    `${BETWEEN} AND replace_key = ? AND state = 'scheduled' AND recurrence IS NOT NULL`;
  return store.read(async (sql) => {
    const [row] = await messagesWhere(sql, condition, to, sender, toJson(key));
    return row && { row, message: (await messageItems(sql, [row]))[0]! };
  });
}
