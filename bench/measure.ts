// Interleaved runs, their medians, and the rows that they become.

/** One line of the table. */
export interface Row {
  work: string;
  figure: string;
  ratio?: string;
  target?: string;
  /** Absent where there is no target. */
  result?: "met" | "missed" | "not run" | "failed";
}

/** Picks a count: the first in a full run, the second with `--quick`. */
export type Size = (full: number, quick: number) => number;

/** Some rows that share their set-up. */
export type Group = (size: Size) => AsyncGenerator<Row>;

/** Does the work once, checks it, and returns the milliseconds of the part that counts. */
export type Trial = () => Promise<number>;

/** The middle value. */
export function median(values: number[]): number {
  check(values.length > 0, "nothing was measured");
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** Each trial's median. Every round starts with another trial, so that none always follows one. */
export async function interleave<Name extends string>(
  rounds: number,
  trials: Record<Name, Trial>,
  warmUps = 1,
): Promise<Record<Name, number>> {
  const all = Object.entries<Trial>(trials).map(([name, trial]) => ({
    name,
    trial,
    times: [] as number[],
  }));
  for (let round = -warmUps; round < rounds; round++) {
    for (const { trial, times } of all) {
      const time = await trial();
      if (round >= 0) times.push(time);
    }
    all.push(all.shift()!);
  }
  const medians = all.map(({ name, times }) => [name, median(times)]);
  return Object.fromEntries(medians);
}

/** Throws unless the work really happened. */
export function check(condition: unknown, problem: string): asserts condition {
  if (!condition) throw new Error(problem);
}

/** Throws unless there are exactly as many as there should be. */
export function checkCount(what: string, found: number, expected: number): void {
  check(found === expected, `${what}: ${count(found)}, and not ${count(expected)}`);
}

/** A number with thousands separators. */
export const count = (n: number): string => n.toLocaleString("en-US");

/** A time, in the unit that suits it. */
export const duration = (ms: number): string =>
  ms < 1000 ? `${ms.toFixed(1)} ms` : `${(ms / 1000).toFixed(2)} s`;

/** The result of a row that has a target. */
export const verdict = (met: boolean): Row["result"] => met ? "met" : "missed";

/** A row for work that may take `most` times as long as its base. */
export function times(work: string, ms: number, base: string, baseMs: number, most?: number): Row {
  return {
    work,
    figure: `${duration(ms)}; ${base} ${duration(baseMs)}`,
    ratio: `${(ms / baseMs).toFixed(2)}× ${base}`,
    ...most && { target: `≤ ${most}×`, result: verdict(ms / baseMs <= most) },
  };
}

/** A row for work that is to be `least` times faster than a peer. */
export function versus(
  work: string,
  ms: number,
  peer: string,
  peerMs: number,
  least?: number,
): Row {
  const [ratio, word] = ms <= peerMs ? [peerMs / ms, "faster"] : [ms / peerMs, "slower"];
  return {
    work,
    figure: `${duration(ms)}; ${peer} ${duration(peerMs)}`,
    ratio: `${ratio.toFixed(2)}× ${word}`,
    ...least && { target: `≥ ${least}× faster`, result: verdict(peerMs / ms >= least) },
  };
}

/** The row in place of a comparison whose peer could not be installed. */
export function notRun(work: string, error: Error): Row {
  return { work, figure: error.message, result: "not run" };
}
