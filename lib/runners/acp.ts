// Any agent that speaks the Agent Client Protocol, one process a turn.
import { causeOf } from "../../schemas/error.ts";
import { choosePermission } from "./acp_permissions.ts";
import { type AcpTools, acpTools } from "./acp_tools.ts";
import { leftEarly, loginFailed, modelRunner, rateLimited } from "./conversation.ts";
import type { Exchange, Verdict } from "./exchange.ts";
import type { Runner, RunnerContext } from "./runner.ts";
import type * as acp from "@agentclientprotocol/sdk";

// An agent is a server, and need not leave when its input ends.
const LINGER_MS = 1000;
const AUTH_REQUIRED = -32000;

/** Not yet a stable part of the protocol, but agents report it. */
interface Tokens {
  outputTokens: number;
  thoughtTokens?: number;
  cachedReadTokens?: number;
  totalTokens: number;
}

type Line = acp.AnyMessage & { method?: string; params?: Partial<acp.SessionNotification> };

/** The verdict on an error response. Agents that pass on an HTTP status use it as the code. */
function judge(
  context: RunnerContext,
  error: acp.RequestError,
  otherwise: "failed" | "gone",
): Verdict {
  const { details = error.data } = Object(error.data);
  const detail = typeof details === "string" ? details : JSON.stringify(details ?? undefined);
  const reason = detail ? `${error.message}: ${detail}` : error.message;
  if (error.code === 429 || /(rate|usage)[ _]limit/i.test(reason)) return rateLimited(reason);
  const login = [AUTH_REQUIRED, 401, 403].includes(error.code) || /API key not valid/.test(reason);
  return login ? loginFailed(context, reason) : { outcome: otherwise, reason };
}

/** The client's side of one turn. */
class Client {
  #calls = new Map<string, acp.ToolCallUpdate>();
  #stage: "starting" | "loading" | "configuring" | "prompting" = "starting";
  #cost?: number;

  constructor(private exchange: Exchange) {}

  /** Opens the session, sends the prompt, and returns how that went. */
  async talk(
    agent: acp.ClientContext,
    protocolVersion: number,
    tools: AcpTools,
  ): Promise<Verdict> {
    const exchange = this.exchange;
    const { cwd, model } = exchange.turn.definition;
    const hello = await agent.request("initialize", { protocolVersion, clientCapabilities: {} });
    if (hello.protocolVersion !== protocolVersion) {
      const reason =
        `The agent speaks version ${hello.protocolVersion} of the protocol, and rouse version ${protocolVersion}. Give it another program with "rouse update".`;
      return { outcome: "blocked", reason };
    }
    const { loadSession, sessionCapabilities } = hello.agentCapabilities ?? {};
    const setUp = { cwd, mcpServers: [tools.serverFor(hello.agentCapabilities)] };
    let session: acp.NewSessionResponse;
    if (exchange.resume === null) session = await agent.request("session/new", setUp);
    else if (sessionCapabilities?.resume || loadSession) {
      this.#stage = "loading";
      const sessionId = exchange.resume;
      const method = sessionCapabilities?.resume ? "session/resume" : "session/load";
      session = { ...await agent.request(method, { ...setUp, sessionId }), sessionId };
    } else return { outcome: "gone", reason: "the agent can neither load nor resume a session" };
    const { sessionId, configOptions } = session;
    await exchange.open(sessionId);

    this.#stage = "configuring";
    const configId = configOptions?.find(({ category }) => category === "model")?.id;
    if (model && configId) {
      await agent.request("session/set_config_option", { sessionId, configId, value: model });
    } else if (model) await agent.request("session/set_model", { sessionId, modelId: model });

    const unready = await tools.unready();
    if (unready) return unready;

    this.#stage = "prompting";
    const prompt = [{ type: "text" as const, text: exchange.prompt }];
    const { stopReason, usage }: acp.PromptResponse & { usage?: Tokens } = await agent
      .request("session/prompt", { sessionId, prompt });
    tools.noteIfUnused();
    if (usage) {
      // Agents disagree on whether `inputTokens` includes the cache, but not on the total.
      const output_tokens = usage.outputTokens + (usage.thoughtTokens ?? 0);
      const input_tokens = usage.totalTokens - output_tokens;
      exchange.spend({ input_tokens, output_tokens, cached_input_tokens: usage.cachedReadTokens });
    }
    if (this.#cost !== undefined) exchange.spendUpTo({ cost_usd: this.#cost });
    if (stopReason === "end_turn") return { outcome: "ok" };
    return { outcome: "failed", reason: `The agent stopped early: ${stopReason}.` };
  }

  /** The verdict on an error response, which depends on what was asked. */
  refused(error: acp.RequestError): Verdict {
    const { turn } = this.exchange;
    if (this.#stage !== "configuring") {
      return judge(turn, error, this.#stage === "loading" ? "gone" : "failed");
    }
    const reason =
      `The agent does not take the model ${turn.definition.model}: ${error.message}. ` +
      `Change it with "rouse update ${turn.agent} --model", then run "rouse resume ${turn.agent}".`;
    return { outcome: "blocked", reason };
  }

  /** Takes in one update. Those before the prompt replay earlier turns. */
  update(update: acp.SessionUpdate, line: string): void {
    if (this.#stage !== "prompting") return;
    const exchange = this.exchange;
    if (update.sessionUpdate === "agent_message_chunk") {
      if (update.content.type === "text") exchange.hear(update.content.text);
    } else if (update.sessionUpdate === "usage_update") {
      if (update.cost?.currency === "USD") this.#cost = update.cost.amount;
    } else if (
      update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update"
    ) {
      exchange.say();
      const { toolCallId, status } = this.#merge(update);
      if (status !== "completed" && status !== "failed") exchange.tools.add(toolCallId);
      else for (const open of [exchange.tools, this.#calls]) open.delete(toolCallId);
    }
    exchange.turn.event(line);
  }

  /** Answers a request for permission. */
  permit({ toolCall, options }: acp.RequestPermissionRequest): acp.RequestPermissionResponse {
    const call = this.#merge(toolCall);
    const option = choosePermission(this.exchange.turn.definition, call, options);
    if (!option?.kind.startsWith("allow")) {
      this.exchange.denied.add(call.name ?? call.title ?? call.toolCallId);
    }
    return {
      outcome: option
        ? { outcome: "selected", optionId: option.optionId }
        : { outcome: "cancelled" },
    };
  }

  /** A message about a tool call need hold only what changed. */
  #merge(update: acp.ToolCallUpdate): acp.ToolCallUpdate {
    const changes = Object.entries(update).filter(([, value]) => (value ?? null) !== null);
    const call = { ...this.#calls.get(update.toolCallId), ...Object.fromEntries(changes) };
    this.#calls.set(update.toolCallId, call as acp.ToolCallUpdate);
    return call as acp.ToolCallUpdate;
  }
}

async function speak(exchange: Exchange): Promise<Verdict> {
  const { turn } = exchange;
  using tools = await acpTools(exchange);
  const child = await turn.start([turn.definition.program, ...turn.definition.args], {
    env: tools.env,
  });
  const client = new Client(exchange);
  const input = child.stdin.getWriter();
  const encoder = new TextEncoder();
  // The lines are read here and not by the SDK, so that events pass on exactly as written.
  const incoming = new TransformStream<acp.AnyMessage>({}, {}, { highWaterMark: Infinity });
  const toSdk = incoming.writable.getWriter();
  const writable = new WritableStream<acp.AnyMessage>({
    write: (message) => input.write(encoder.encode(`${JSON.stringify(message)}\n`)),
  });

  // The SDK loads while the agent starts.
  const talking = import("@agentclientprotocol/sdk").then(async (sdk) => {
    const verdict = await sdk.client({ name: "rouse" })
      .onRequest("session/request_permission", ({ params }) => client.permit(params))
      .connectWith(
        { readable: incoming.readable, writable },
        (agent) => client.talk(agent, sdk.PROTOCOL_VERSION, tools),
      )
      .catch((error): Verdict => {
        if (error instanceof sdk.RequestError) return client.refused(error);
        throw error;
      });
    exchange.conclude(exchange.verdict ?? verdict, LINGER_MS);
  }).catch((error) => {
    exchange.dismiss(LINGER_MS);
    return causeOf(error);
  }).finally(() => void input.close().catch(() => {}));

  const exit = await exchange.follow<Line>(child, (message, line) => {
    if (message.method === "session/update" && message.params?.update) {
      return client.update(message.params.update, line);
    }
    turn.event(line);
    toSdk.write(message).catch(() => {});
  }).finally(() => void toSdk.close().catch(() => {}));
  const cause = await talking;
  return leftEarly("The agent", { ...exit, stderrTail: exit.stderrTail || (cause ?? "") });
}

/** The `acp` runner. */
export const runner: Runner = modelRunner(speak);
