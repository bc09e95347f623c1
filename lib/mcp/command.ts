import { command } from "../requests/command.ts";
import { SERVER } from "./options.ts";

export default command({
  summary: "Serve the commands that agents need as MCP tools, on standard input and output.",
  details: 'Every model runner starts it by itself. For your own session, see "rouse install".',
  example: "rouse mcp --mailbox editor",
  fields: SERVER,
  items: [],
  speaksProtocol: true,
  async *run(request, context) {
    await (await import("./server.ts")).serve(context, request);
    yield [];
  },
});
