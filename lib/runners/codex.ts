// Codex, one `codex exec` a turn.
import { join, resolve } from "@std/path";
import type { Definition, Permissions } from "../../schemas/definition.ts";
import { isDirectory } from "../process/programs.ts";
import { attempt } from "../util/files.ts";
import { mayCommit } from "../vendors/mcp_server.ts";
import { checkCodexTools, codexToolOptions } from "./codex_tools.ts";
import { byUuid, leftEarly, loginFailed, modelRunner } from "./conversation.ts";
import type { Exchange, Verdict } from "./exchange.ts";
import { escapeSkillMentions } from "./prompt.ts";
import type { Runner, RunnerContext, TurnTools } from "./runner.ts";

const SANDBOXES: Record<Permissions, string> = {
  "read-only": "read-only",
  edit: "workspace-write",
  full: "danger-full-access",
};

const HEADLESS = [
  "exec",
  "--json",
  "--skip-git-repo-check",
  // Nobody is there to ask, and an automatic reviewer could let a command out of the sandbox.
  '--config=approval_policy="never"',
  "--config=features.unbounded_connection_retries=false",
];

const TOOL_ITEMS = ["command_execution", "mcp_tool_call", "collab_tool_call"];

/** Its words for a thread that is deleted, archived, or damaged, as by a power cut. */
const UNOPENABLE =
  /(no rollout found|rollout at |failed to read session|session \S+ is archived).*/;

type Event =
  | { type: "thread.started"; thread_id: string }
  | {
    type: "item.started" | "item.completed";
    item: { id: string; type: string; text?: string; status?: string; tool?: string };
  }
  | {
    type: "turn.completed";
    usage: { input_tokens: number; cached_input_tokens: number; output_tokens: number };
  }
  | { type: "turn.failed"; error: { message: string } };

/** What a commit writes to. Not the hooks and the configuration, which name programs to run. */
function gitDirectories(definition: Definition): string[] {
  if (!mayCommit(definition)) return [];
  const { git_dir, path } = definition.worktree!;
  const link = attempt(() => Deno.readTextFileSync(join(path, ".git"))) ?? "";
  const own = resolve(path, link.slice("gitdir: ".length).trimEnd());
  return [
    ...["objects", "refs", "logs", "reftable", "lfs"].map((name) => join(git_dir, name)),
    ...own.startsWith(`${git_dir}/worktrees/`) ? [own] : [],
  ].filter(isDirectory);
}

/** What every start of Codex needs, headless or not, since a resume keeps none of it. */
function options(context: RunnerContext, tools?: TurnTools): string[] {
  const { model, permissions, cwd, args } = context.definition;
  const writable = gitDirectories(context.definition).map((path) => `--add-dir=${path}`);
  const sandbox = `--sandbox=${SANDBOXES[permissions]}`;
  // Ours come last, so that an option of theirs with many values cannot swallow `resume`.
  return [
    ...args,
    ...(model ? [`--model=${model}`] : []),
    ...codexToolOptions(context, tools),
    ...writable,
    sandbox,
    `--cd=${cwd}`,
  ];
}

/** The end of the minute in "try again at [Dec 27th, 2026] 6:20 PM", in the agent's time zone. */
function resetTime(message: string, zone: string | undefined): number | undefined {
  const match = message.match(/try again at (?:(\w+ \d+)\w\w(, \d+) )?(\d+:\d+ [AP]M)/i);
  if (!match) return undefined;
  const now = attempt(() => Temporal.Now.zonedDateTimeISO(zone)) ?? Temporal.Now.zonedDateTimeISO();
  const day = match[1] ? match[1] + match[2] : `${now.month}/${now.day}/${now.year}`;
  return attempt(() => {
    const wallClock = new Date(`${day} ${match[3]} UTC`).toISOString().slice(0, -1);
    return Temporal.PlainDateTime.from(wallClock).toZonedDateTime(now.timeZoneId)
      .add({ minutes: 1 }).epochMilliseconds;
  });
}

/** Codex gives its errors as prose only. */
function judge(context: RunnerContext, reason: string): Verdict {
  if (/status:? 429|usage limit|rate limit/i.test(reason)) {
    return { outcome: "rate_limited", reason, until: resetTime(reason, context.env.TZ) };
  }
  const login = /status:? 40[13]|Missing environment variable|(sign|log) in again/i;
  const plan = /status:? 402|Quota exceeded|out of credits|spend cap|with your ChatGPT plan/i;
  const isRefusal = login.test(reason) || plan.test(reason);
  return isRefusal ? loginFailed(context, reason) : { outcome: "failed", reason };
}

async function speak(exchange: Exchange): Promise<Verdict> {
  const { turn, resume, prompt } = exchange;
  const tools = await turn.tools();
  const child = await turn.start(
    [
      turn.definition.program,
      ...HEADLESS,
      ...options(turn, tools),
      ...(resume ? ["resume", resume] : []),
      "-",
    ],
    { input: escapeSkillMentions(prompt), env: tools.env },
  );
  const exit = await exchange.follow<Event>(child, async (event, line) => {
    turn.event(line);
    if (event.type === "thread.started") {
      tools.session = { host: "codex", id: event.thread_id };
      await exchange.open(event.thread_id);
    } else if (event.type === "item.started") {
      if (TOOL_ITEMS.includes(event.item.type)) exchange.tools.add(event.item.id);
    } else if (event.type === "item.completed") {
      const { id, type, text, status, tool } = event.item;
      exchange.tools.delete(id);
      if (type === "agent_message") exchange.say(text);
      if (status === "declined") exchange.denied.add(tool ?? type);
    } else if (event.type === "turn.completed") {
      const { input_tokens, cached_input_tokens, output_tokens } = event.usage;
      exchange.spendUpTo({ input_tokens, cached_input_tokens, output_tokens });
      exchange.conclude({ outcome: "ok" });
    } else if (event.type === "turn.failed") exchange.conclude(judge(turn, event.error.message));
  });
  const unready = checkCodexTools(exchange, tools, exit);
  if (unready) return unready;
  const missing = resume && !exchange.opened && exit.stderrTail.match(UNOPENABLE);
  return missing ? { outcome: "gone", reason: missing[0] } : leftEarly("Codex", exit);
}

/** The `codex` runner. */
export const runner: Runner = modelRunner(byUuid(speak), {
  vendorCli: "codex",
  // The shared background server would keep the thread open after the person has left.
  open: (context, id) => ({
    command: [context.definition.program, "resume", "--no-daemon", ...options(context), id],
  }),
});
