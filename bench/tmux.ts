// How fast mail goes through a live pane: the real Claude Code in real tmux, with a mock model.
// Run: tests/clis/install && scripts/deno run -A bench/tmux.ts
import { join } from "@std/path";
import { Fleet, until } from "../tests/support/fleet.js";
import { agentHome, MockModel } from "../tests/support/models/mod.ts";
import { paneOf } from "../tests/support/panes.js";

/** Milliseconds, over several runs. */
export interface Spread {
  median: number;
  p90: number;
  max: number;
}

/** The first three are timed from the start of the `rouse send` process. */
export interface TmuxFigures {
  /** With no pane yet, until the model's request. One run. */
  cold_send_to_request_ms: number;
  /** On a live pane with no owner, until the model's request. */
  send_to_request_ms: Spread;
  /** The same runs, until `--wait` has returned with the answer. */
  send_to_answer_ms: Spread;
  /** From the killing of a pane in mid-turn until `TurnEnded` is printed. */
  kill_to_turn_end_ms: Spread;
}

function spread(times: number[]): Spread {
  const sorted = times.map(Math.round).toSorted((a, b) => a - b);
  const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1]!;
  return { median: at(0.5), p90: at(0.9), max: at(1) };
}

/** Measures `sends` messages and `kills` killed panes. */
export async function benchTmux({ sends = 30, kills = 5 } = {}): Promise<TmuxFigures> {
  await using model = new MockModel();
  await using fleet = new Fleet();
  Object.assign(
    fleet.env,
    agentHome(join(fleet.root, "home"), model.url, { trusted: [fleet.dir] }),
  );
  await fleet.ok(["spawn", "a", "--runner=tmux", "--max-attempts=1"]);
  let requestedAt = 0;
  model.respond = () => {
    requestedAt = performance.now();
    return { say: "ok" };
  };
  const send = async (): Promise<{ request: number; answer: number }> => {
    await until(() => fleet.owners().every(({ name }) => name.startsWith("tmux")));
    const start = performance.now();
    await fleet.ok(["send", "a", "hello", "--wait"]);
    return { request: requestedAt - start, answer: performance.now() - start };
  };
  const cold = await send();
  const warm = [];
  while (warm.length < sends) warm.push(await send());

  const noticed = [];
  while (noticed.length < kills) {
    const asked = model.requests.length;
    model.script({ hang: true });
    const following = fleet.start(["send", "a", "hello", "--follow"]);
    await until(() => model.requests.length > asked);
    // By then the owner looks at the pane at its slowest pace.
    await new Promise((resolve) => setTimeout(resolve, 3000 + 70 * noticed.length));
    const start = performance.now();
    await paneOf(fleet).run("kill-pane");
    await following.sees("TurnEnded");
    noticed.push(performance.now() - start);
    await following.done;
    // Two messages in a row that failed in the same way would block the agent.
    await send();
  }
  return {
    cold_send_to_request_ms: Math.round(cold.request),
    send_to_request_ms: spread(warm.map(({ request }) => request)),
    send_to_answer_ms: spread(warm.map(({ answer }) => answer)),
    kill_to_turn_end_ms: spread(noticed),
  };
}

if (import.meta.main) console.log(JSON.stringify(await benchTmux(), null, 2));
