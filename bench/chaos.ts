// The long chaos run: scripts/deno run -A bench/chaos.ts [KILLS] [SEED]
// Prints one line of figures, and exits 1 if a promise was broken.
import { breaches, chaos } from "../tests/support/chaos.js";
import { Fleet } from "../tests/support/fleet.js";

const [kills = 10_000, seed = 1] = Deno.args.map(Number);
if (![kills, seed].every((n) => Number.isInteger(n) && n > 0)) {
  console.error("Usage: bench/chaos.ts [KILLS] [SEED], both whole numbers from 1.");
  Deno.exit(2);
}

await using fleet = new Fleet();
// An interrupted run must not leave its fleet behind.
for (const signal of ["SIGINT", "SIGTERM"]) {
  Deno.addSignalListener(signal, () => fleet[Symbol.asyncDispose]().finally(() => Deno.exit(1)));
}
let shown = 0;
const progress = (total) => {
  if (total < shown + 250) return;
  console.error(`${shown += 250} kills after ${Math.round(performance.now() / 1000)} s`);
};
const options = { kills, seed, agents: 16, batch: 20, lulls: 0.1, progress };
const { figures, broken } = await chaos(fleet, options);
const counts = Object.entries(broken).map(([promise, list]) => [promise, list.length]);
console.log(JSON.stringify({ ...figures, ...Object.fromEntries(counts) }));
for (const [promise, list] of Object.entries(breaches(broken))) {
  console.error(`${promise}:\n  ${list.slice(0, 20).join("\n  ")}`);
  Deno.exitCode = 1;
}
if (Deno.exitCode !== 0) console.error((await fleet.run(["list", "--pretty"])).stdout);
