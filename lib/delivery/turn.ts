// Running one open turn, and turning whatever happens into the terms of its closing.
import { formatDuration } from "../../schemas/duration.ts";
import { causeOf } from "../../schemas/error.ts";
import type { Message } from "../../schemas/mail.ts";
import { MAX } from "../../schemas/sizes.ts";
import { confirmVerified } from "../identity/verified.ts";
import type { LogWriter } from "../logs/writer.ts";
import { endTurnProcesses } from "../process/ending.ts";
import { type Gated, startGated } from "../process/gated.ts";
import type { PidFileWriter, StoredPidFile } from "../process/pid_files.ts";
import type { Outcome, Runner, Turn, TurnProcess } from "../runners/runner.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Closing } from "../store/end_turn.ts";
import { cutToBytes } from "../util/bytes.ts";
import { isShortage } from "../util/files.ts";
import { readLines } from "../util/lines.ts";
import { after, onAbort } from "../util/time.ts";
import type { Context } from "./context.ts";
import { checkRunnable } from "./runnable.ts";
import { runnerContext } from "./runner_context.ts";

const STDERR_TAIL = 500;
const SHORTAGE_DELAY_MS = 500;

/** An open turn, and the owner's means to run it. */
export interface OpenTurn {
  context: Context;
  agent: AgentRecord;
  runner: Runner;
  messages: Message[];
  adopted: boolean;
  log: LogWriter;
  markers: PidFileWriter;
  /** Aborts when the turn is to be interrupted; its reason says why. */
  interrupt: AbortSignal;
}

/** An error before the agent's program ran, which is no fault of the mail. */
class NotStarted extends Error {}

/** Runs a turn. Unless it ended well or deferred, none of its processes is left afterwards. */
export async function runTurn(
  open: OpenTurn,
): Promise<{ closing: Closing; markers: StoredPidFile[] }> {
  const { context, agent, log } = open;
  const { turn_timeout, cwd } = agent.definition!;
  const id = agent.turnId!;
  const markers: StoredPidFile[] = [];
  const endProcesses = (): Promise<void> =>
    endTurnProcesses({ home: context.home(), id, markers: markers.map((file) => file.marker) });

  const force = new AbortController();
  let forced: Promise<void> | undefined;
  const endByForce = (outcome: "timed_out" | "interrupted", reason: string): void => {
    force.abort({ outcome, reason });
    if (markers.length > 0) forced ??= endProcesses();
  };
  using _interrupt = onAbort(
    open.interrupt,
    () => endByForce("interrupted", causeOf(open.interrupt.reason)),
  );
  using _timeout = turn_timeout === null ? null : after(
    agent.turn!.startedAt + turn_timeout - context.now(),
    () =>
      endByForce("timed_out", `The turn passed its timeout of ${formatDuration(turn_timeout)}.`),
  );

  const notStarted = (error: unknown): never => {
    throw markers.length > 0 || open.adopted ? error : new NotStarted(causeOf(error));
  };
  const outcome = await (async (): Promise<Outcome> => {
    const seat = await runnerContext(context, agent, force.signal, log).catch(notStarted);
    const turn: Turn = {
      ...seat,
      env: { ...seat.env, ROUSE_TURN: id },
      id,
      number: agent.turns,
      messages: await confirmVerified(context.home(), open.messages).catch(notStarted),
      adopted: open.adopted,
      say: (text, truncated) => log.text("Text", text, truncated),
      event: (json) => log.event(json),
      async start(command, { input, env } = {}): Promise<TurnProcess> {
        const child = await startGated(command, { cwd, env: { ...turn.env, ...env } }, (pid) => {
          force.signal.throwIfAborted();
          markers.push(open.markers.write({ agent: agent.address, id, cwd }, pid));
        }).catch(notStarted);
        if (input !== undefined) feed(child, input);
        return { ...child, exited: exitOf(child, log), end: endProcesses };
      },
    };
    return await open.runner.run(turn);
  })().catch((error: unknown) => ({ error }));

  const closing = await closingOf(agent, outcome, force.signal.reason);
  const leftAlone = ["ok", "deferred"].includes(closing.ended.outcome) && !closing.leastDelay;
  await (forced ?? (markers.length > 0 && !leftAlone && endProcesses()));
  return { closing, markers };
}

/** A program may exit without reading its input, so nothing waits for this. */
function feed(child: Gated, input: string): void {
  const writer = child.stdin.getWriter();
  writer.write(new TextEncoder().encode(input)).then(() => writer.close()).catch(() => {});
}

async function exitOf(child: Gated, log: LogWriter): TurnProcess["exited"] {
  let tail = "";
  for await (const { lines, truncated } of readLines(child.stderr)) {
    for (const line of lines) log.text("Stderr", line, truncated);
    tail = `${tail}\n${lines.slice(-20).map((line) => line.slice(-STDERR_TAIL)).join("\n")}`.slice(
      -STDERR_TAIL,
    );
  }
  const { code, signal } = await child.exited;
  return { code, signal, stderrTail: tail.trim().toWellFormed() };
}

/** What is cut anyway is cut shorter if it is binary, since escapes take six bytes each. */
function withinLimit(result: string): string {
  const cut = cutToBytes(result, MAX.result);
  // deno-lint-ignore no-control-regex
  const isBinary = cut !== result && /[\0-\x08\x0e-\x1a]/.test(cut);
  return isBinary ? cutToBytes(cut, Math.floor(MAX.result / 6)) : cut;
}

async function closingOf(
  agent: AgentRecord,
  ran: Outcome | { error: unknown },
  forcedBy: { outcome: "timed_out" | "interrupted"; reason: string } | undefined,
): Promise<Closing> {
  const error = "error" in ran ? ran.error : undefined;
  const neverStarted = error instanceof NotStarted;
  const shortage = "error" in ran && isShortage(error);
  let outcome: Outcome = "error" in ran
    ? {
      outcome: shortage ? "deferred" : neverStarted ? "blocked" : "failed",
      reason: causeOf(error),
    }
    : ran;
  // A program that answers TERM with exit 0 has not finished its work; a model's success event has.
  if (forcedBy && (outcome.outcome !== "ok" || agent.kind === "command")) {
    outcome = {
      ...outcome,
      ...forcedBy,
      ...(agent.kind === "command" && { continuation: undefined }),
    };
  } else if (outcome.outcome === "failed" || neverStarted) {
    const obstacle = await checkRunnable(agent);
    if (obstacle) outcome = { ...outcome, outcome: "blocked", reason: obstacle.message };
  }

  const { continuation, memory, usage, denied_tools, result: whole = null } = outcome;
  const result = whole === null ? null : withinLimit(whole);
  return {
    ended: {
      outcome: outcome.outcome === "rate_limited"
        ? "deferred"
        : outcome.outcome === "blocked"
        ? "failed"
        : outcome.outcome,
      result,
      ...((outcome.truncated || result !== whole) && { truncated: true }),
      ...(outcome.outcome !== "ok" && { reason: outcome.reason }),
      ...(usage && { usage }),
      ...(denied_tools?.length && { denied_tools }),
    },
    continuation,
    memory,
    neverStarted,
    block: outcome.outcome === "blocked",
    ...(outcome.outcome === "rate_limited" && { rateLimit: { until: outcome.until } }),
    ...(shortage && { leastDelay: SHORTAGE_DELAY_MS }),
  };
}
