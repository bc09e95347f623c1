import { tryAgentLock } from "../delivery/agent_lock.ts";
import type { Context } from "../delivery/context.ts";
import { logDirectory } from "../delivery/paths.ts";
import { segmentPath, segmentsIn } from "../logs/writer.ts";
import type { AgentRecord } from "../store/agents.ts";
import { ifPresent } from "../util/files.ts";

/** Removes the segments of an agent's log from before a time. Returns how many went. */
export async function pruneLog(
  context: Context,
  agent: AgentRecord,
  before: number,
): Promise<number> {
  const directory = logDirectory(context.home(), agent);
  const isOld = (segment: number): boolean => {
    const info = ifPresent(() => Deno.statSync(segmentPath(directory, segment)));
    return info !== undefined && info.size > 0 && info.mtime!.getTime() <= before;
  };
  const newest = segmentsIn(directory).at(-1);
  // An owner may be writing to the newest segment.
  using lock = newest && isOld(newest) ? await tryAgentLock(context, agent) : null;
  const old = segmentsIn(directory).filter((segment) =>
    isOld(segment) && (lock || segment < newest!)
  );
  // The numbering goes on, for whoever follows this log.
  if (lock && old.at(-1) === segmentsIn(directory).at(-1)) {
    Deno.writeTextFileSync(segmentPath(directory, old.at(-1)! + 1), "");
  }
  for (const segment of old) ifPresent(() => Deno.removeSync(segmentPath(directory, segment)));
  return old.length;
}
