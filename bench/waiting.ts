// How soon a waiter learns that the turn has ended, and what waiting costs.
import { check, duration, type Group, interleave, verdict } from "./measure.ts";
import { ROUSE, Sandbox, sleep, textOf, until } from "./sandbox.ts";

const MOST_PERCENT = 1;
const MS_A_TICK = 10;

/** User and system time so far, of all its threads. */
function cpuMs(pid: number): number {
  const fields = textOf(`/proc/${pid}/stat`).split(") ").at(-1)!.split(" ");
  check(fields.length > 12, "the waiter left before the turn ended");
  return (Number(fields[11]) + Number(fields[12])) * MS_A_TICK;
}

const NOW = "exec date +%s%6N";
const SEND = '"$1" send timed go --wait';
const ANSWER = `while read -r line; do case $line in *'"Answer"'*) break ;; esac; done`;
/** Prints the time as an answer would, and exits. */
const LAST_ACT = `const text = (performance.timeOrigin + performance.now()) * 1000;
Deno.stdout.writeSync(new TextEncoder().encode(\`{"text":\${text}}\\n\`));
Deno.exit();`;

/** The milliseconds between the time in a script's answer and the time on its last line. */
async function latency(box: Sandbox, script: string, ...args: string[]): Promise<number> {
  // Turns of many lengths, so that no timer of the waiter's can keep in step with them.
  box.write("seconds", (0.2 + Math.random() * 0.25).toFixed(3));
  const { stdout } = await box.shell(script, ...args);
  const [answer, returned] = stdout.trim().split("\n").slice(-2);
  const ms = (Number(returned) - Number(JSON.parse(answer!).text ?? NaN)) / 1000;
  check(ms > 0, `no time came as the answer: ${stdout}`);
  await box.quiet();
  return ms;
}

async function idleCpuMs(box: Sandbox, ms: number): Promise<number> {
  await box.shell("mkfifo release");
  await box.rouse("spawn", "slow", "--", "sh", "-c", "echo >started; exec cat release");
  const waiter = box.start([ROUSE, "send", "slow", "go", "--wait"]);
  await until("the turn to start", () => textOf(box.path("started")));
  await sleep(500);
  const before = cpuMs(waiter.pid);
  await sleep(ms);
  const used = cpuMs(waiter.pid) - before;
  await box.shell("echo released >release");
  const output = await new Response(waiter.stdout).text();
  check(output.includes('"text":"released"'), `the answer did not come: ${output}`);
  return used;
}

/** From a turn's end to `--wait` returning, and the waiter's CPU time while nothing happens. */
export const waiting: Group = async function* (size) {
  await using box = new Sandbox();
  await box.rouse("spawn", "timed", "--", "sh", "-c", `sleep "$(cat seconds)"; ${NOW}`);
  const empty = [Deno.execPath(), "run", "--no-config", box.write("last_act.js", LAST_ACT)];
  const ms = await interleave(size(21, 3), {
    exited: () => latency(box, `${SEND}; ${NOW}`, ROUSE),
    answered: () => latency(box, `${SEND} | { ${ANSWER}; echo "$line"; ${NOW}; }`, ROUSE),
    floor: () => latency(box, `"$@"; ${NOW}`, ...empty),
  });
  yield {
    work: "Turn's end to `--wait` returning",
    figure: `${duration(ms.exited)}; an empty script's exit ${duration(ms.floor)}`,
  };
  yield { work: "Turn's end to the `Answer` being read", figure: duration(ms.answered) };
  const seconds = size(15, 3);
  const used = await idleCpuMs(box, seconds * 1000);
  const percent = used / (seconds * 1000) * 100;
  yield {
    work: `The waiter's CPU time over ${seconds} idle seconds`,
    figure: `${used} ms`,
    ratio: `${percent.toFixed(2)}% of a core`,
    target: `no busy polling (≤ ${MOST_PERCENT}%)`,
    result: verdict(percent <= MOST_PERCENT),
  };
};
