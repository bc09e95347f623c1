// The faults of a storm that kill nothing: pauses, clocks and deleted locks.
import { isRunning } from "../../lib/process/table.ts";
import { attempt } from "../../lib/util/files.ts";
import { sleep } from "../../lib/util/time.ts";

/** Actors, as in `Storm.actors`. */
export function slowFaults(storm) {
  const { counts, options: { clock } } = storm;
  const pause = async ({ pick }) => {
    const { owners, sleepers, turns } = storm.targets;
    const signalTo = (process) => (signal) => isRunning(process) && !Deno.kill(process.pid, signal);
    const commands = [...storm.exposed].map((running) => (signal) => !running.kill(signal));
    const kinds = [...[owners, owners, sleepers, turns].map((it) => it.map(signalTo)), commands];
    const send = pick(pick(kinds.filter((it) => it.length > 0)) ?? []);
    if (!attempt(() => send("SIGSTOP"))) return;
    counts.pauses++;
    await sleep(pick([50, 50, 300, 300, 1200, 4000]), storm.calm.signal);
    attempt(() => send("SIGCONT"));
  };
  const setClock = ({ next, pick }) => {
    // Now and then it is put right, which makes much timed mail due at once.
    if (next() < 0.4) return clock.reset();
    clock.shift(-pick([500, 5000, 3_600_000, 86_400_000]));
    counts.clocks_set_back++;
  };
  const deleteLocks = ({ next }) => {
    const share = next() < 0.3 ? 1 : 0.2;
    for (const path of storm.locks().filter((it) => !storm.shelteredLocks.includes(it))) {
      if (next() < share) attempt(() => (Deno.removeSync(path), counts.locks_deleted++));
    }
  };
  return [
    { ms: 3000, kills: 40, act: pause },
    { ms: 8000, kills: 100, act: deleteLocks },
    ...clock ? [{ ms: 8000, kills: 100, act: setClock }] : [],
  ];
}
