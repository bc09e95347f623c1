import type { Orphan, OrphanEnded } from "../../schemas/doctor.ts";
import { errorItem } from "../../schemas/error.ts";
import type { ErrorItem } from "../../schemas/stream.ts";
import type { Context } from "../delivery/context.ts";
import { readLines } from "../util/lines.ts";
import { chunksOf } from "../util/text_file.ts";
import { endOrphan, findOrphans } from "./orphans.ts";

/** The lines that a person types, until the input or the command ends. */
async function* typedLines({ stdin, ending }: Context): AsyncGenerator<string, void> {
  for await (const { lines } of readLines(chunksOf(stdin!(), ending))) yield* lines;
}

/** Yields the orphans, and ends all of them with `kill`, or else those that a person picks. */
export async function* handleOrphans(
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
