import { PERMISSIONS } from "../../schemas/definition.ts";
import { oneOf, option, word } from "../../schemas/fields.ts";
import { command } from "../requests/command.ts";
import { MAILBOX } from "../vendors/sessions.ts";

/** How the server is set up. */
export const SERVER = {
  mailbox: MAILBOX,
  permissions: option(
    oneOf(PERMISSIONS),
    "LEVEL",
    "The most that a session started by hand may give an agent. edit by default.",
  ),
  env_socket: option(word(), "PATH", "Fetch the environment from here. A runner gives it."),
};

export default command({
  summary: "Serve the commands that agents need as MCP tools, on standard input and output.",
  details: 'Every model runner starts it by itself. For your own session, see "rouse install".',
  example: "rouse mcp --mailbox editor",
  fields: SERVER,
  items: [],
  async *run(request, context) {
    await (await import("./server.ts")).serve(context, request);
    yield [];
  },
});
