// An ACP agent for the parts of the protocol that Gemini CLI does not use. Its one argument is JSON:
// `capabilities` and `session` are what it answers, `updates` and `ask` what it does with a prompt,
// and `replies` replaces its response to a method. It appends all that it receives to heard.jsonl.
import { readLines } from "../../lib/util/lines.ts";

const { capabilities = {}, session = {}, updates = [], ask, replies = {}, stays, exitsOn } = JSON
  .parse(Deno.args[0]);
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const RESULTS = {
  initialize: { protocolVersion: 1, agentCapabilities: capabilities },
  "session/new": { sessionId: "s1", ...session },
  "session/resume": session,
  "session/prompt": { stopReason: "end_turn" },
};
const reply = ({ id, method }) =>
  send({ id, ...replies[method] ?? { result: RESULTS[method] ?? {} } });

let prompt;
console.log("A banner, which is no JSON.");
for await (const { lines } of readLines(Deno.stdin.readable)) {
  for (const line of lines) {
    Deno.writeTextFileSync("heard.jsonl", `${line}\n`, { append: true });
    const message = JSON.parse(line);
    if (exitsOn && message.method === exitsOn) Deno.exit(0);
    if (message.method !== "session/prompt") {
      reply(message.method ? message : prompt);
      continue;
    }
    prompt = message;
    for (const update of updates) {
      send({ method: "session/update", params: { sessionId: "s1", update } });
    }
    if (!ask) reply(prompt);
    else send({ id: 0, method: "session/request_permission", params: { sessionId: "s1", ...ask } });
  }
}
if (stays) setInterval(() => {}, 1000);
