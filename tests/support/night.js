// A team's night, with a crash in the middle: the real CLIs in a throwaway home and repository.
import { Fleet, until } from "./fleet.js";
import { repository } from "./git.js";
import { useModel } from "./model_fleet.js";
import { MockModel } from "./models/mod.ts";
import { follow, recipe } from "./recipes.js";
import { Script } from "../../examples/team/script.ts";

const PATIENCE_MS = 300_000;

/** Follows the recipe in the fleet's directory `repo`, and tells `show` what a person sees. */
export async function night(fleet, model, show) {
  const [evening, afterCrash, morning] = recipe("docs/teams.md", "A team overnight");
  const cwd = await repository(fleet);
  for (const file of ["rouse.toml", "lead.md"]) {
    Deno.copyFileSync(new URL(`../../examples/team/${file}`, import.meta.url), `${cwd}/${file}`);
  }
  const script = new Script();
  model.respond = (request) => script.respond(request);
  const type = async (commands) => {
    show(commands.replace(/^(?! )/gm, "$ "));
    show(await follow(fleet, cwd, commands));
  };

  show("# Evening. The team file makes a lead and three workers, each in a worktree.");
  await type(evening);
  await until(() => script.midway.size === 4, "all four to be at work", PATIENCE_MS);

  const owners = fleet.owners();
  show(`\n# All four are in mid-turn. Now their ${owners.length} owners get SIGKILL.`);
  for (const { pid } of owners) Deno.kill(pid, "SIGKILL");
  await until(() => fleet.owners().length === 0);
  await type("rouse top --once");

  show("\n# One deliver, as cron would run it. Nobody does anything after that.");
  script.restart();
  await type(afterCrash);
  await until(() => fleet.processes().length === 0, "the team to come to rest", PATIENCE_MS);

  show("\n# Morning.");
  await type(morning);
}

if (import.meta.main) {
  await using model = new MockModel();
  await using fleet = new Fleet();
  Deno.addSignalListener("SIGINT", () => fleet[Symbol.asyncDispose]().then(() => Deno.exit(130)));
  useModel(fleet, model);
  await night(fleet, model, console.log);
}
