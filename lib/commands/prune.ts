import { toMilliseconds } from "../../schemas/duration.ts";
import { duration, required } from "../../schemas/fields.ts";
import type { Context } from "../delivery/context.ts";
import { segmentPath, segmentsIn } from "../logs/writer.ts";
import { lockPath, logDirectory } from "../delivery/paths.ts";
import { wakeQuietly } from "../delivery/wake.ts";
import { ifPresent } from "../util/files.ts";
import { tryLock } from "../process/lock.ts";
import { removeEmptyRuns } from "../process/pid_files.ts";
import { type AgentRecord, listAgents, subtree } from "../store/agents.ts";
import { pruneMail } from "../store/lifecycle.ts";
import { command } from "../requests/command.ts";

/** Returns how many files went, and whether the agent's lock was taken for it. */
async function pruneLog(
  context: Context,
  agent: AgentRecord,
  before: number,
): Promise<[number, boolean]> {
  const directory = logDirectory(context.home(), agent);
  const isOld = (segment: number): boolean => {
    const info = ifPresent(() => Deno.statSync(segmentPath(directory, segment)));
    return info !== undefined && info.size > 0 && info.mtime!.getTime() <= before;
  };
  const newest = segmentsIn(directory).at(-1);
  // An owner may be writing to the newest segment.
  using lock = newest && isOld(newest) ? await tryLock(lockPath(context.home(), agent)) : null;
  const old = segmentsIn(directory).filter((segment) =>
    isOld(segment) && (lock || segment < newest!)
  );
  // The numbering goes on, for whoever follows this log.
  if (lock && old.at(-1) === segmentsIn(directory).at(-1)) {
    Deno.writeTextFileSync(segmentPath(directory, old.at(-1)! + 1), "");
  }
  for (const segment of old) ifPresent(() => Deno.removeSync(segmentPath(directory, segment)));
  return [old.length, lock !== null];
}

export default command({
  summary: "Forget the settled mail and logs of the caller's subtree.",
  details: "Mail that is not settled, continuations and the tokens of --id are kept.",
  example: "rouse prune --older-than 7d",
  fields: { older_than: required(duration(), "DURATION", "Keep what is newer than this.") },
  items: ["Pruned"],
  async *run({ older_than }, context) {
    const before = context.now() - toMilliseconds(older_than);
    const pruned = { type: "Pruned" as const, messages: 0, log_files: 0, run_directories: 0 };
    if (!context.hasStore()) return yield pruned;
    const store = await context.store();
    const agents = await listAgents(store, subtree(context.caller.address, true));
    // Logs go first: on a full disk that makes the room which deleting mail needs.
    for (const agent of agents) {
      context.ending.throwIfAborted();
      const [files, locked] = await pruneLog(context, agent, before);
      pruned.log_files += files;
      // The second look: a sender may have taken us for an owner.
      if (locked) yield await wakeQuietly(context, [agent.address]);
    }
    for (const agent of agents) {
      context.ending.throwIfAborted();
      pruned.messages += await pruneMail(store, agent, before);
    }
    pruned.run_directories = removeEmptyRuns(context.home(), context.now());
    yield pruned;
  },
});
