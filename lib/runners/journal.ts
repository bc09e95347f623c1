// A CLI's own record of a conversation, a JSON object a line, which holds what its events leave out.
import { attempt } from "../util/files.ts";
import { parseObject } from "../util/json_line.ts";
import { readLines } from "../util/lines.ts";

/** Where the next entry will begin. */
export function endOfJournal(path: string | undefined): number {
  return (path && attempt(() => Deno.statSync(path).size)) || 0;
}

/** The entries from the byte `from` on. None if the file cannot be opened. */
export async function* readJournal<Entry>(path: string, from: number): AsyncGenerator<Entry> {
  const file = await Deno.open(path).catch(() => null);
  if (!file) return;
  await file.seek(from, Deno.SeekMode.Start);
  for await (const { lines } of readLines(file.readable)) {
    for (const entry of lines.map(parseObject)) if (entry) yield entry as Entry;
  }
}
