// Connecting with the two demands of libpq's that the client does not know.
import type { Client } from "pg";
import type { Settings } from "./settings.ts";

const UNBOUND = "the server offers no channel binding, which channel_binding=require demands";

/** Connects, and throws if the server is not what `channel_binding` and `target_session_attrs` ask. */
export async function connect(
  client: Client,
  { requiresBinding, target }: Settings,
): Promise<void> {
  if (requiresBinding) await connectBound(client);
  else await client.connect();
  if (!target) return;
  const { rows: [{ kinds }] } = await client.query(
    `SELECT ARRAY[CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'primary' END,
       CASE current_setting('transaction_read_only') WHEN 'on' THEN 'read-only' ELSE 'read-write' END
     ] AS kinds`,
  );
  if (!kinds.includes(target)) {
    throw new Error(`the server is ${kinds.join(" and ")}, but target_session_attrs is ${target}`);
  }
}

/** The client binds if it can. Any other way in ends the connection, before a password is sent. */
async function connectBound(client: Client): Promise<void> {
  const { connection } = client;
  const refuse = (): void => void connection.stream.destroy(new Error(UNBOUND));
  let proved = false;
  connection.on("authenticationCleartextPassword", refuse)
    .on("authenticationMD5Password", refuse)
    .on("authenticationSASL", ({ mechanisms }) => {
      if (!mechanisms.includes("SCRAM-SHA-256-PLUS")) refuse();
    })
    .on("authenticationSASLFinal", () => proved = true);
  await client.connect();
  if (!proved) throw new Error(UNBOUND);
}
