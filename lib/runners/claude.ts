// Claude Code, one `claude --print` a turn.
import { checkClaudeTools, claudeOptions, type ServerStatus } from "./claude_options.ts";
import { byUuid, leftEarly, loginFailed, modelRunner } from "./conversation.ts";
import type { Exchange, Verdict } from "./exchange.ts";
import type { Runner } from "./runner.ts";

const HEADLESS = [
  "--print",
  "--verbose",
  "--input-format=stream-json",
  "--output-format=stream-json",
];

// Left alone, Claude Code retries a refusal for three minutes. A few quick tries may renew a token
// or outlast a burst, and save the turn. After that, waiting is the owner's job.
const MOST_RETRIES = 2;
const LONGEST_RETRY_MS = 15_000;

/** Claude Code's names for the errors that no retry mends, but only a person. */
const ACCOUNT_ERRORS = [
  ...["authentication_failed", "cloud_credential_error", "verification_required"],
  ...["account_on_hold", "billing_error", "oauth_org_not_allowed", "org_disabled_credential"],
];

interface Block {
  type: string;
  text?: string;
  id?: string;
  tool_use_id?: string;
}

/** As the API counts them. */
type Tokens = Record<string, number>;

interface ModelUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadInputTokens: number;
  cacheCreationInputTokens: number;
  costUSD: number;
}

interface Result {
  type: "result";
  subtype: string;
  is_error: boolean;
  num_turns: number;
  result?: string;
  errors?: string[];
  startup_failure_reason?: string;
  permission_denials?: { tool_name: string }[];
  usage?: Tokens;
  model_usage_since_last_result?: Record<string, ModelUsage>;
}

type Event =
  | Result
  | { type: "system"; subtype: "init"; session_id: string; mcp_servers?: ServerStatus[] }
  | { type: "system"; subtype: "compact_boundary" }
  | { type: "system"; subtype: "api_retry"; error: string; attempt: number; retry_delay_ms: number }
  | { type: "rate_limit_event"; rate_limit_info: { status: string; resetsAt?: number } }
  | {
    type: "assistant" | "user";
    message: { content: Block[] | string; id?: string; usage?: Tokens };
    parent_tool_use_id?: string | null;
    error?: string;
    /** Sometimes a narrower name than `error`. */
    api_error?: string;
  };

/** The verdict on an API error, by Claude Code's names for its kind. */
function judge(
  { turn }: Exchange,
  kinds: (string | undefined)[],
  reason: string,
  until?: number,
): Verdict {
  if (kinds.includes("rate_limit")) return { outcome: "rate_limited", reason, until };
  const account = ACCOUNT_ERRORS.some((kind) => kinds.includes(kind));
  return account ? loginFailed(turn, reason) : { outcome: "failed", reason };
}

/** `total_cost_usd` runs over the whole conversation, and `usage` leaves sub-agents out. */
function spend(exchange: Exchange, { model_usage_since_last_result: models, usage }: Result): void {
  for (const model of Object.values(models ?? {})) {
    exchange.spend({
      input_tokens: model.inputTokens + model.cacheReadInputTokens + model.cacheCreationInputTokens,
      cached_input_tokens: model.cacheReadInputTokens,
      output_tokens: model.outputTokens,
      cost_usd: model.costUSD,
    });
  }
  if (!models && usage) spendTokens(exchange, usage);
}

function spendTokens(exchange: Exchange, usage: Tokens): void {
  const { input_tokens = 0, cache_read_input_tokens = 0, cache_creation_input_tokens = 0 } = usage;
  exchange.spend({
    input_tokens: input_tokens + cache_read_input_tokens + cache_creation_input_tokens,
    cached_input_tokens: cache_read_input_tokens,
    output_tokens: usage.output_tokens,
  });
}

/** Claude Code looks for `@file` in a prompt's last block only, so the mail goes before that. */
function userMessage(prompt: string): string {
  const lastLine = prompt.lastIndexOf("\n") + 1;
  const content = [prompt.slice(0, lastLine), prompt.slice(lastLine)]
    .map((text) => ({ type: "text", text }));
  return `${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`;
}

async function speak(exchange: Exchange): Promise<Verdict> {
  const { turn, resume, prompt } = exchange;
  const tools = await turn.tools();
  const command = [turn.definition.program, ...HEADLESS, ...claudeOptions(turn, tools)];
  if (resume) command.push(`--resume=${resume}`);
  const child = await turn.start(command, { input: userMessage(prompt), env: tools.env });
  let apiError: (string | undefined)[] = [];
  let resetsAt: number | undefined;
  // The answers that no result has yet accounted for, in case none comes.
  const unbilled = new Map<string, Tokens>();

  const exit = await exchange.follow<Event>(child, async (event, line) => {
    turn.event(line);
    if (event.type === "system" && event.subtype === "init") {
      // After a result, this means that a background task has set the model to work again.
      if (!exchange.opened && !checkClaudeTools(exchange, tools, event.mcp_servers)) return;
      exchange.reopen();
      tools.session = { host: "claude", id: event.session_id };
      await exchange.open(event.session_id);
    } else if (event.type === "system" && event.subtype === "compact_boundary") {
      exchange.compacted = true;
    } else if (event.type === "system" && event.subtype === "api_retry") {
      if (event.attempt <= MOST_RETRIES && event.retry_delay_ms <= LONGEST_RETRY_MS) return;
      const until = event.retry_delay_ms > LONGEST_RETRY_MS
        ? Date.now() + event.retry_delay_ms
        : resetsAt;
      const verdict = judge(exchange, [event.error], `Claude Code reports ${event.error}.`, until);
      if (verdict.outcome !== "failed") exchange.conclude(verdict, 0);
    } else if (event.type === "rate_limit_event") {
      const info = event.rate_limit_info;
      resetsAt = info.status === "rejected" && info.resetsAt ? info.resetsAt * 1000 : undefined;
    } else if (event.type === "assistant" || event.type === "user") {
      const { id, usage } = event.message;
      if (id && usage) unbilled.set(id, usage);
      if (event.parent_tool_use_id || typeof event.message.content === "string") return;
      apiError = [event.error, event.api_error];
      for (const block of event.message.content) {
        if (block.type === "tool_use") exchange.tools.add(block.id!);
        else if (block.type === "tool_result") exchange.tools.delete(block.tool_use_id!);
        else if (event.type === "assistant" && !event.error) exchange.say(block.text);
      }
    } else if (event.type === "result") {
      unbilled.clear();
      spend(exchange, event);
      for (const { tool_name } of event.permission_denials ?? []) exchange.denied.add(tool_name);
      const reason = event.result || event.errors?.join(" ") ||
        `Claude Code reports ${event.subtype}.`;
      if (event.startup_failure_reason === "resume_target_not_found") {
        exchange.conclude({ outcome: "gone", reason });
      } else if (event.subtype === "success" && !event.is_error) {
        // A resume first reports on unfinished background tasks, in a result that is no receipt.
        if (event.num_turns === 0) return;
        exchange.conclude({ outcome: "ok", result: event.result || exchange.result });
      } else if (!exchange.verdict) exchange.conclude(judge(exchange, apiError, reason, resetsAt));
    }
  });
  for (const usage of unbilled.values()) spendTokens(exchange, usage);
  return leftEarly("Claude Code", exit);
}

/** The `claude` runner. */
export const runner: Runner = modelRunner(byUuid(speak), {
  vendorCli: "claude",
  open: (context, id) => ({
    command: [context.definition.program, ...claudeOptions(context), `--resume=${id}`],
  }),
});
