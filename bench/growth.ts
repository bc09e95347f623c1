// Whether the CPU time of a command grows with its job, and no faster.
import { checkCount, count, type Group, interleave, times } from "./measure.ts";
import { batchCommand, spawnMany } from "./populate.ts";
import { occurrences, ROUSE, Sandbox } from "./sandbox.ts";

const MOST = 12;

/** The CPU time of a command, which must print `part` so many times. Detached owners do not count. */
async function cpuMs(box: Sandbox, args: string[], part: string, lines: number): Promise<number> {
  const script = 'TIMEFORMAT="%3U %3S"; { time "$@" 2>/dev/null; } 2>&1';
  const { stdout } = await box.run(["/bin/bash", "-c", script, "bash", ROUSE, ...args]);
  checkCount(`lines with ${part}`, occurrences(stdout, part), lines);
  const [user, system] = stdout.trim().split("\n").at(-1)!.split(" ").map(Number);
  return (user! + system!) * 1000;
}

/** Each agent takes one turn, and the turns end one after another while `wait` watches. */
async function waitFor(agents: number): Promise<number> {
  await using box = new Sandbox();
  await box.rouse("limits", "set", "running_commands=4");
  await spawnMany(box, "a", agents, "--", "sh", "-c", "until [ -e go ]; do sleep 0.05; done");
  await box.run(batchCommand(box, agents, agents));
  await box.rouse("deliver");
  box.write("go", "");
  return await cpuMs(box, ["wait"], '"AgentIdle"', agents);
}

/** Claims and releases paths that do not exist, beside as many of another holder's. */
async function claim(claims: number): Promise<number> {
  await using box = new Sandbox();
  const paths = (name: string): string[] =>
    Array.from({ length: claims }, (_, n) => `new/${name}${n}.ts`);
  await box.rouse("claims", "acquire", "--as", "other", ...paths("b"));
  return await cpuMs(box, ["claims", "acquire", ...paths("a")], '"Claim"', claims) +
    await cpuMs(box, ["claims", "release", ...paths("a")], '"ClaimReleased"', claims);
}

/** `wait` and claims, each at one size and at ten times that. */
export const growth: Group = async function* (size) {
  const jobs = [
    [waitFor, size(100, 20), 1, (n: string) => `\`wait\` for ${n} busy agents`],
    [claim, size(1000, 100), size(3, 1), (n: string) => `acquiring and releasing ${n} claims`],
  ] as const;
  for (const [job, n, rounds, name] of jobs) {
    const trials = { small: () => job(n), large: () => job(10 * n) };
    const { small, large } = await interleave(rounds, trials, 0);
    yield times(`CPU time of ${name(count(10 * n))}`, large, `that of ${count(n)}`, small, MOST);
  }
};
