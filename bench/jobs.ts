// Against job queues: trivial jobs, queued and finished.
import {
  checkCount,
  count,
  type Group,
  interleave,
  notRun,
  type Trial,
  versus,
} from "./measure.ts";
import { peer } from "./peers.ts";
import { batchCommand } from "./populate.ts";
import { ROUSE, Sandbox, textOf, until } from "./sandbox.ts";

/** Every side runs this with `sh -c`, so the file's length is the number of jobs that ran. */
export const JOB = "echo >>ran";

/** Sets a queue up, and returns the milliseconds from the first job queued to the last finished. */
type Side = (box: Sandbox, program: string, jobs: number) => Promise<number>;

/** Times a loop that queues each job by a command of its own, then `finish`. `$1` is the program. */
async function loop(box: Sandbox, program: string, jobs: number, add: string, finish: string) {
  const script = `for _ in $(seq ${jobs}); do ${add} >/dev/null; done; ${finish}`;
  return (await box.shell(script, program, JOB)).ms;
}

const spawn = (box: Sandbox) => box.rouse("spawn", "a0", "--batch-size=1", "--", "sh", "-c", JOB);

const batched: Side = async (box, _, jobs) => {
  await spawn(box);
  return (await box.shell('"$@" >/dev/null; "$1" wait', ...batchCommand(box, jobs, 1))).ms;
};

const singly: Side = async (box, program, jobs) => {
  await spawn(box);
  return await loop(box, program, jobs, '"$1" enqueue a0 job', '"$1" wait');
};

/** pueue with so many jobs at once, or with 0 no limit. */
const pueue = (parallel: number): Side => async (box, program, jobs) => {
  const socket = box.path("pueue.socket");
  const shared = { pueue_directory: box.home, use_unix_socket: true, unix_socket_path: socket };
  box.env.PUEUE_CONFIG_PATH = box.write("pueue.yml", JSON.stringify({ shared }));
  box.start([`${program}d`], { stdout: "null" });
  await until("pueued", () => box.run([program, "parallel", `${parallel}`]).catch(() => false));
  return await loop(box, program, jobs, '"$1" add -- "$2"', '"$1" wait --quiet');
};

const nq: Side = (box, program, jobs) => {
  box.env.NQDIR = box.path("nq");
  return loop(box, program, jobs, '"$1" sh -c "$2"', '"$1" -w');
};

const taskSpooler: Side = async (box, program, jobs) => {
  box.env.TS_SOCKET = box.path("tsp.socket");
  await box.shell('"$1" >/dev/null 2>&1', program);
  return await loop(box, program, jobs, '"$1" sh -c "$2"', '"$1" -w');
};

/** pueue's time for so many jobs, so many at once. */
export const pueueTrial = (jobs: number, parallel: number, program: string): Trial =>
  trialOf(jobs)(pueue(parallel), program);

const trialOf = (jobs: number) => (side: Side, program: string): Trial => async () => {
  await using box = new Sandbox();
  const ms = await side(box, program, jobs);
  checkCount(`jobs that ${program} ran`, textOf(box.path("ran")).length, jobs);
  return ms;
};

/** Like for like, one job at a time. pueue looks for finished jobs only a few times a second. */
export const serial: Group = async function* (size) {
  const jobs = size(1000, 10);
  const work = `${count(jobs)} jobs, one at a time on both sides, against pueue (one run)`;
  const program = await peer("pueue");
  if (program instanceof Error) return yield notRun(work, program);
  const trial = trialOf(jobs);
  yield versus(work, await trial(batched, ROUSE)(), "pueue", await trial(pueue(1), program)(), 5);
};

/** 1,000 jobs, one turn each, against pueue at its best, nq and task-spooler. */
export const jobs: Group = async function* (size) {
  const jobs = size(1000, 30);
  const trial = trialOf(jobs);
  const work = `${count(jobs)} jobs queued and finished`;
  const trials: Record<string, Trial> = { rouse: trial(batched, ROUSE) };
  const sides = { pueue: pueue(0), nq, "task-spooler": taskSpooler };
  for (const name of ["pueue", "nq", "task-spooler"] as const) {
    const program = await peer(name);
    if (program instanceof Error) yield notRun(`${work}, against ${name}`, program);
    else trials[name] = trial(sides[name], program);
  }
  const { rouse, ...peers } = await interleave(size(3, 1), trials, 0);
  for (const name of Object.keys(sides).filter((name) => name in peers)) {
    const against = name === "pueue" ? "pueue with no limit on parallel jobs" : name;
    yield versus(`${work}, against ${against}`, rouse!, name, peers[name]!);
  }
  if (!peers.pueue) return;
  const ms = await trial(singly, ROUSE)();
  yield versus(`${work}, one \`enqueue\` each (one run)`, ms, "pueue", peers.pueue);
};
