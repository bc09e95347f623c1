// The protocol's side of `rouse mcp`.
import type { CallToolResult, ServerContext } from "@modelcontextprotocol/server";
import manifest from "../../deno.json" with { type: "json" };
import { causeOf, errorItem, isErrorItem } from "../../schemas/error.ts";
import type { Parsed } from "../../schemas/requests.ts";
import type { Context } from "../delivery/context.ts";
import { onAbort } from "../util/time.ts";
import { TOOLS_GUIDE } from "../vendors/mcp_server.ts";
import { type Client, meetClient } from "./client.ts";
import type { SERVER } from "./options.ts";
import { loadTools, type Tool } from "./tools.ts";

// Hosts give up on a call that stays silent, and a wait may take all night.
const PROGRESS_EVERY_MS = 20_000;
// Room for the longest message even if all of it is escaped, so that it is refused in words.
const LONGEST_LINE = 64 << 20;

async function call(tool: Tool, input: unknown, client: Client): Promise<CallToolResult> {
  const items: unknown[] = [];
  try {
    for await (const item of tool.run(input, client)) items.push(item);
  } catch (error) {
    items.push(errorItem(error, true));
  }
  const text = items.map((item) => JSON.stringify(item)).join("\n") || "Nothing.";
  const isError = items.some((item) => isErrorItem(item) && item.level === "error");
  return { content: [{ type: "text", text }], isError };
}

function showProgress({ _meta, notify }: ServerContext["mcpReq"]): Disposable {
  const progressToken = _meta?.progressToken;
  let progress = 0;
  const timer = setInterval(() => {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++progress };
    notify({ method: "notifications/progress", params }).catch(() => {});
  }, PROGRESS_EVERY_MS);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** Serves until the host closes standard input, or the command is told to end. */
export async function serve(context: Context, options: Parsed<typeof SERVER>): Promise<void> {
  const [{ McpServer }, { serveStdio, StdioServerTransport }, tools, clientOf] = await Promise.all([
    import("@modelcontextprotocol/server"),
    import("@modelcontextprotocol/server/stdio"),
    loadTools(),
    meetClient(context, options),
  ]);
  const calls = new Set<Promise<unknown>>();
  const transport = new StdioServerTransport(undefined, undefined, { maxBufferSize: LONGEST_LINE });
  const connection = serveStdio(() => {
    const server = new McpServer(
      { name: "rouse", version: manifest.version },
      { instructions: TOOLS_GUIDE, capabilities: { tools: { listChanged: false } } },
    );
    for (const tool of tools) {
      const { name, description, annotations, schema } = tool;
      // The tool checks its own input, so that a refusal is an error item like any other.
      const inputSchema = {
        "~standard": {
          version: 1 as const,
          vendor: "rouse",
          validate: (value: unknown) => ({ value }),
          jsonSchema: { input: () => schema, output: () => schema },
        },
      };
      server.registerTool(name, { description, annotations, inputSchema }, async (input, extra) => {
        using _progress = showProgress(extra.mcpReq);
        const result = call(tool, input, clientOf(extra.mcpReq));
        calls.add(result);
        return await result.finally(() => calls.delete(result));
      });
    }
    return server;
  }, { transport, onerror: (error) => context.note?.(`MCP: ${causeOf(error).slice(0, 500)}`) });

  const closed = Promise.withResolvers<void>();
  const { onclose } = transport;
  transport.onclose = () => closed.resolve(onclose?.());
  context.trapSignals?.();
  using _ending = onAbort(context.ending, () => void connection.close());
  await closed.promise;
  // Closing ends their waits. What one has queued must still be woken, and its slot given back.
  await Promise.all(calls);
  context.ending.throwIfAborted();
}
