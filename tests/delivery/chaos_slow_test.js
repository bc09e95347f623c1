import { assert, assertEquals } from "@std/assert";
import { join } from "@std/path";
import { breaches, chaos } from "../support/chaos.js";
import { turnsIn } from "../support/chaos_check.js";
import { fleetTest, ROOT } from "../support/fleet.js";

fleetTest("a storm that kills watchers too breaks no promise", async (fleet) => {
  const { figures, broken } = await chaos(fleet, { kills: 200, seed: 2, watch: true });
  assertEquals(breaches(broken), {});
  assert(figures.owners_in_turn > 0 && figures.redelivered > 0, JSON.stringify(figures));
});

/** A `program` that is a copy of the source with one change. */
async function mutant(fleet, file, from, to) {
  const copy = join(fleet.root, "mutant");
  Deno.mkdirSync(copy);
  const parts = "bin cli.ts deno.json lib mod.ts offline package.json schemas".split(" ");
  await fleet.ok([], { program: ["cp", "-R", ...parts.map((part) => join(ROOT, part)), copy] });
  Deno.symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const source = Deno.readTextFileSync(join(copy, file));
  assert(source.includes(from), `${file} no longer has: ${from}`);
  Deno.writeTextFileSync(join(copy, file), source.replace(from, to));
  return [join(copy, "bin", "rouse")];
}

fleetTest(
  "the storm catches a build that leaves a killed turn's children running",
  async (fleet) => {
    const program = await mutant(fleet, "lib/delivery/turn.ts", "!leftAlone &&", "false &&");
    // Few kills show the fault: a killed owner's successor tidies up, and so does `doctor`. Nothing
    // finds a forgotten child without our variables, so the storm goes on until there is one.
    const isOver = ({ agents }) => {
      const { record } = agents.find(({ habit }) => habit === "no-variables");
      return turnsIn(Deno.readTextFileSync(record)).some(({ twin }) => twin);
    };
    const options = { kills: 1000, isOver, agents: 4, batch: 2, program, linger: 0 };
    const { broken } = await chaos(fleet, options);
    assert(broken.twins.length > 0 && broken.processes_left.length > 0, JSON.stringify(broken));
  },
);
