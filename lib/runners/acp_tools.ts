// How an ACP agent is given our tools.
import type { AgentCapabilities, McpServer } from "@agentclientprotocol/sdk";
import { TOOLS_TOKEN } from "../identity/inheritance.ts";
import { offerEnvironment } from "../process/env_socket.ts";
import type { Env } from "../util/environment.ts";
import type { Turn } from "./runner.ts";

/** The tools of one turn, for an agent that has yet to say which servers it takes. */
export interface AcpTools extends Disposable {
  /** For the agent's environment. */
  env: Env;
  /** The owner's endpoint, or a command if the agent takes no URL. */
  serverFor(capabilities?: AgentCapabilities): McpServer;
}

/** Serves our tools to an ACP agent. */
export async function acpTools(turn: Turn): Promise<AcpTools> {
  const { url, token, env: { [TOOLS_TOKEN]: _, ...env } } = await turn.tools();
  const held = new DisposableStack();
  return {
    env,
    serverFor(capabilities): McpServer {
      if (capabilities?.mcpCapabilities?.http) {
        const headers = [{ name: "Authorization", value: `Bearer ${token}` }];
        return { type: "http", name: "rouse", url, headers };
      }
      // The protocol passes variables by value, which an agent may put in an argument. So no secrets.
      const identity = ["ROUSE_AGENT", "ROUSE_HOME", "ROUSE_TURN"];
      const offer = held.use(offerEnvironment(turn.directory, turn.env));
      return {
        name: "rouse",
        command: turn.rouse,
        args: offer ? ["mcp", `--env-socket=${offer.path}`] : ["mcp"],
        env: identity.map((name) => ({ name, value: turn.env[name]! })),
      };
    },
    [Symbol.dispose]: () => held.dispose(),
  };
}
