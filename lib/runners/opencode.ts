// OpenCode, over the Agent Client Protocol.
import type { Definition } from "../../schemas/definition.ts";
import type { Env } from "../util/environment.ts";
import { parseObject } from "../util/json_line.ts";
import { speakAcp } from "./acp_process.ts";
import { modelRunner } from "./conversation.ts";
import type { Exchange, Verdict } from "./exchange.ts";
import { OpenCodeDialect } from "./opencode_dialect.ts";
import type { Runner, RunnerContext } from "./runner.ts";

/** OpenCode's own agent that has our rules. An agent's rules come last, and the last that fits wins. */
const AGENT = "rouse";

/** Left alone, OpenCode runs every tool unasked. */
function rulesOf(definition: Definition): object {
  if (definition.permissions === "full") return {};
  // Only the agent's own `--env` may allow a command, and not whoever wakes it.
  const { bash = {} } = parseObject(definition.env.OPENCODE_PERMISSION ?? "") ?? {};
  return {
    edit: "ask",
    bash: {
      "*": "ask",

      ...(typeof bash === "string" ? { "*": bash } : Object(bash)),
    },
    webfetch: "ask",
    websearch: "ask",
    // The tools of MCP servers, and paths outside the project.
    "*_*": "ask",
    "rouse_*": "allow",
    // A sub-agent has rules of its own, and its questions never reach a client.
    task: "deny",
  };
}

/** What every start needs, headless or not. */
function settings({ env, definition }: RunnerContext): Env {
  const theirs = parseObject(env.OPENCODE_CONFIG_CONTENT?.trim() ?? "") ?? {};
  const ours = { mode: "primary", permission: rulesOf(definition) };
  const agent = { ...Object(theirs.agent), [AGENT]: ours };
  return {
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...theirs, agent }),
    ROUSE_WAS_OPENCODE_CONFIG_CONTENT: env.OPENCODE_CONFIG_CONTENT ?? "",
  };
}

async function speak(exchange: Exchange): Promise<Verdict> {
  const { turn } = exchange;
  using dialect = new OpenCodeDialect(
    exchange,
    turn.definition.permissions === "full" ? undefined : AGENT,
  );
  return await speakAcp(exchange, {
    args: ["acp", ...dialect.args],
    env: { ...settings(turn), ...dialect.env },
    dialect: () => dialect,
  });
}

/** The `opencode` runner. */
export const runner: Runner = modelRunner(speak, {
  vendorCli: "opencode",
  asksForApproval: true,
  oldestVersion: "1.19.5",
  reports: "cost",
  id: /^ses_\w+$/,
  open(context, id) {
    const { program, model, permissions, args } = context.definition;
    const chosen = [
      ...model ? [`--model=${model}`] : [],
      ...permissions === "full" ? [] : [`--agent=${AGENT}`],
    ];
    return { command: [program, ...chosen, ...args, `--session=${id}`], env: settings(context) };
  },
});
