// An ACP agent for the parts of the protocol that Gemini CLI does not use. Its one argument is JSON:
// `capabilities` and `session` are what it answers, `updates` and `ask` what it does with a prompt,
// and `replies` replaces its response to a method. With `authMethods` it opens no session before
// `authenticate`, and with `hangs` it ends a prompt only when that is cancelled. It appends all that
// it receives to heard.jsonl.
import { readLines } from "../../lib/util/lines.ts";

const {
  capabilities = {},
  session = {},
  updates = [],
  ask,
  replies = {},
  stays,
  exitsOn,
  authMethods,
  hangs,
} = JSON
  .parse(Deno.args[0]);
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const RESULTS = {
  initialize: { protocolVersion: 1, agentCapabilities: capabilities, authMethods },
  "session/new": { sessionId: "s1", ...session },
  "session/resume": session,
  "session/prompt": { stopReason: "end_turn" },
};
const reply = ({ id, method }) =>
  send({ id, ...replies[method] ?? { result: RESULTS[method] ?? {} } });

let prompt;
let loggedIn = !authMethods;
console.log("A banner, which is no JSON.");
for await (const { lines } of readLines(Deno.stdin.readable)) {
  for (const line of lines) {
    Deno.writeTextFileSync("heard.jsonl", `${line}\n`, { append: true });
    const message = JSON.parse(line);
    if (exitsOn && message.method === exitsOn) Deno.exit(0);
    loggedIn ||= message.method === "authenticate";
    if (!loggedIn && message.method?.startsWith("session/")) {
      send({ id: message.id, error: { code: -32000, message: "Authentication required" } });
      continue;
    }
    if (message.method !== "session/prompt") {
      reply(message.method && message.method !== "session/cancel" ? message : prompt);
      continue;
    }
    prompt = message;
    for (const update of updates) {
      send({ method: "session/update", params: { sessionId: "s1", update } });
    }
    if (hangs) continue;
    if (!ask) reply(prompt);
    else send({ id: 0, method: "session/request_permission", params: { sessionId: "s1", ...ask } });
  }
}
if (stays) setInterval(() => {}, 1000);
