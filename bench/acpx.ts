// Against acpx, with the same ACP agent on both sides.
import { createHash } from "node:crypto";
import { dirname, join } from "@std/path";
import { type Group, interleave, notRun, type Trial, versus } from "./measure.ts";
import { peer } from "./peers.ts";
import { ROOT, ROUSE, Sandbox, textOf, until } from "./sandbox.ts";

const AGENT = join(ROOT, "bench", "acp_agent");
const QUEUE = "Queue one message";
const WAKE = "Cold wake to answer";

/** Times a command, then waits until the ACP agent has had its prompt. */
async function prompted(box: Sandbox, command: string[], expected: string): Promise<number> {
  const prompts = (): number => textOf(box.path("prompts")).length;
  const before = prompts();
  const ms = await box.time(command, expected);
  await until("the agent's prompt", () => prompts() === before + 1);
  return ms;
}

/** A trial that leaves nothing running, so that the next one starts cold. */
const cold = (box: Sandbox, trial: Trial): Trial => async () => {
  const ms = await trial();
  await box.quiet();
  return ms;
};

/** Queueing one message, and a cold wake to the answer. */
export const acpx: Group = async function* (size) {
  const [node, cli] = [await peer("node"), await peer("acpx")];
  if (node instanceof Error || cli instanceof Error) {
    const error = node instanceof Error ? node : cli as Error;
    return yield* [QUEUE, WAKE].map((work) => notRun(`${work}, against acpx`, error));
  }
  await using ours = new Sandbox();
  await using theirs = new Sandbox();
  // Whatever TMPDIR says, acpx keeps its sockets in a directory that is named after the home.
  const sockets = `/tmp/acpx-${
    createHash("sha256").update(theirs.home).digest("hex").slice(0, 10)
  }`;
  using cleanUp = new DisposableStack();
  Deno.mkdirSync(sockets, { mode: 0o700 });
  cleanUp.defer(() => Deno.removeSync(sockets, { recursive: true }));
  theirs.env.PATH = `${dirname(node)}:${theirs.env.PATH}`;
  const acpx = [node, cli, "--agent", AGENT];
  await theirs.run([...acpx, "sessions", "new"]);
  await ours.rouse("spawn", "acp", "--runner", "acp", "--", AGENT);
  await ours.rouse("spawn", "command", "--", "echo", "pong");
  await ours.rouse("spawn", "asleep", "--", "true");

  const answer = '"text":"pong"';
  const wake = await interleave(size(7, 1), {
    acpx: cold(theirs, () => prompted(theirs, [...acpx, "--ttl", "1", "prompt", "hi"], "pong")),
    acp: cold(ours, () => prompted(ours, [ROUSE, "send", "acp", "hi", "--wait"], answer)),
    command: cold(ours, () => ours.time([ROUSE, "send", "command", "hi", "--wait"], answer)),
  });
  // The warm-up starts acpx's queue owner, which then stays: its best case.
  const queue = await interleave(size(11, 1), {
    async acpx() {
      const ms = await prompted(theirs, [...acpx, "prompt", "--no-wait", "hi"], "queued");
      // It returns after all earlier prompts, so the owner is at rest for the next trial.
      await prompted(theirs, [...acpx, "prompt", "hi"], "pong");
      return ms;
    },
    enqueue: () => ours.time([ROUSE, "enqueue", "asleep", "hi"], '"Queued"'),
    send: cold(ours, () => prompted(ours, [ROUSE, "send", "acp", "hi"], '"AgentSpawned"')),
  });
  yield versus(`${QUEUE} with \`enqueue\``, queue.enqueue, "acpx", queue.acpx);
  yield versus(`${QUEUE} and start an owner, with \`send\``, queue.send, "acpx", queue.acpx);
  yield versus(`${WAKE}, the same ACP agent`, wake.acp, "acpx", wake.acpx);
  yield versus(`${WAKE}, a \`command\` agent`, wake.command, "acpx", wake.acpx);
};
