import type { Check, Orphan, OrphanEnded } from "../../schemas/doctor.ts";
import { badInput, errorItem, RouseError, warningItem } from "../../schemas/error.ts";
import { flag } from "../../schemas/fields.ts";
import type { ErrorItem } from "../../schemas/stream.ts";
import { runChecks } from "../doctor/checks.ts";
import type { Context } from "../delivery/context.ts";
import { endOrphan, findOrphans } from "../doctor/orphans.ts";
import { readLines } from "../util/lines.ts";
import { findStateDir } from "../process/state_dir.ts";
import { chunksOf } from "../util/text_file.ts";
import { command } from "../requests/command.ts";

/** The lines that a person types, until the input or the command ends. */
async function* typedLines({ stdin, ending }: Context): AsyncGenerator<string, void> {
  for await (const { lines } of readLines(chunksOf(stdin!(), ending))) yield* lines;
}

async function* handleOrphans(
  context: Context,
  kill: boolean,
): AsyncGenerator<Orphan | OrphanEnded | ErrorItem> {
  await using answers = typedLines(context);
  const isWanted = async ({ agent_instance_hierarchy, pids }: Orphan): Promise<boolean> => {
    context.note?.(`End the turn of ${agent_instance_hierarchy} (pid ${pids.join(", ")})? [y/N]`);
    return /^\s*y(es)?\s*$/i.test((await answers.next()).value ?? "");
  };
  // Ended side by side, since each may take its few seconds between TERM and KILL.
  const endings: Promise<OrphanEnded | ErrorItem>[] = [];
  for await (const found of findOrphans(context)) {
    yield found;
    if (found.type === "Orphan" && (kill || (context.interactive && await isWanted(found)))) {
      endings.push(endOrphan(context, found).catch(errorItem));
    }
  }
  yield* endings;
}

async function* checkAll(context: Context): AsyncGenerator<Check[] | ErrorItem> {
  const failed = new Set<string>();
  for await (const output of runChecks(context)) {
    yield output;
    if (Array.isArray(output)) output.forEach(({ ok, check }) => ok || failed.add(check));
  }
  if (failed.size === 0) return;
  const message = `These checks failed: ${[...failed].join(", ")}. See each one's "mend".`;
  yield errorItem(new RouseError("unhealthy", message));
}

export default command({
  summary:
    "Check the state directory and the whole fleet, or find turns that outlived their owner.",
  details: "It wakes nobody. On a terminal, --orphans without --kill asks about each one.",
  example: "rouse doctor --orphans --kill",
  fields: {
    orphans: flag("List the turns whose owner is dead, in place of the checks."),
    kill: flag("With --orphans: end their processes, and return their mail to pending."),
  },
  items: ["Check", "Orphan", "OrphanEnded"],
  async *run({ orphans, kill }, context) {
    if (kill && !orphans) {
      throw badInput("bad_request", '--kill ends orphans. Run "rouse doctor --orphans --kill".');
    }
    if (findStateDir(context.env) === null) {
      const message = "No home directory is set, so there is nothing to check and nowhere to " +
        "keep mail. Set ROUSE_HOME to a directory for rouse's state.";
      return yield warningItem("no_state_dir", message);
    }
    yield* orphans ? handleOrphans(context, kill === true) : checkAll(context);
  },
});
