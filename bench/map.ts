// `rouse map` over trivial items.
import { JOB, pueueTrial } from "./jobs.ts";
import { checkCount, count, type Group, notRun, times, verdict, versus } from "./measure.ts";
import { peer } from "./peers.ts";
import { ROUSE, Sandbox, sleep, textOf } from "./sandbox.ts";

const JOBS = 8;
const MOST_MB = 150;

/** Runs a map. `mb` is the most that all of its processes held at once, sampled every 250 ms. */
async function timeMap(items: number): Promise<{ ms: number; mb: number }> {
  await using box = new Sandbox();
  await box.rouse("limits");
  const list = box.write("items", Array.from({ length: items }, (_, i) => i).join("\n"));
  const command = [
    ROUSE,
    "map",
    "m",
    "{}",
    "--items",
    list,
    `--jobs=${JOBS}`,
    "--",
    "sh",
    "-c",
    JOB,
  ];
  const running = box.toFile(command, '"state":"done"');
  let mb = 0;
  while (!await Promise.race([running, sleep(250)])) {
    mb = Math.max(mb, residentTogether(box.pids().filter((pid) => !isFork(pid))));
  }
  const { ms, lines } = await running;
  checkCount("results", lines, items);
  checkCount("items that ran", textOf(box.path("ran")).length, items);
  return { ms, mb };
}

/** Megabytes. Deno's own code is in memory once, however many processes run it. */
function residentTogether(pids: number[]): number {
  const statuses = pids.map((pid) => textOf(`/proc/${pid}/status`));
  const each = (field: RegExp): number[] => statuses.map((it) => Number(it.match(field)?.[1] ?? 0));
  const own = each(/^RssAnon:\s*(\d+)/m).reduce((sum, kb) => sum + kb, 0);
  return (own + Math.max(0, ...each(/^RssFile:\s*(\d+)/m))) * 1024 / 1e6;
}

/** A child that has not yet become its program shows its parent's memory. */
function isFork(pid: number): boolean {
  const parent = textOf(`/proc/${pid}/status`).match(/^PPid:\s*(\d+)/m)?.[1];
  return textOf(`/proc/${pid}/cmdline`) === textOf(`/proc/${parent}/cmdline`);
}

/** 1,000 items, against pueue. */
export const map: Group = async function* (size) {
  const items = size(1000, 100);
  const work = `\`map\` of ${count(items)} items, ${JOBS} at a time`;
  const { ms, mb } = await timeMap(items);
  yield {
    work: `${work}: peak memory of all its processes`,
    ...{ figure: `${mb.toFixed(1)} MB`, target: `< ${MOST_MB} MB`, result: verdict(mb < MOST_MB) },
  };
  const against = `${work}, against pueue (one run)`;
  const program = await peer("pueue");
  if (program instanceof Error) return yield notRun(against, program);
  yield versus(against, ms, "pueue", await pueueTrial(items, JOBS, program)(), 2);
};

/** Ten times the items. */
export const longmap: Group = async function* (size) {
  const items = size(1000, 20);
  const [few, many] = [await timeMap(items), await timeMap(items * 10)];
  const work = `\`map\` of ${count(items * 10)} items, in ${many.mb.toFixed(1)} MB (one run)`;
  yield times(work, many.ms, `${count(items)} items`, few.ms, 12);
};
