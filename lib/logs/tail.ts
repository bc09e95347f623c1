// The end of a log, read backwards.
import type { Event, Stderr, Text, TurnEnded, TurnStarted, Waiting } from "../../schemas/stream.ts";
import { attempt, readAt } from "../util/files.ts";
import { segmentPath, segmentsIn } from "./writer.ts";

/** An item of a log. */
export type Logged = Waiting | TurnStarted | Text | Stderr | Event | TurnEnded;

/** The whole lines in the last `bytes` of a log, newest first. */
export function* newestLines(directory: string, bytes: number): Generator<string> {
  for (const segment of attempt(() => segmentsIn(directory).reverse()) ?? []) {
    using file = attempt(() => Deno.openSync(segmentPath(directory, segment)));
    if (!file || bytes <= 0) return;
    const { size } = file.statSync();
    const tail = readAt(file, Math.max(size - bytes, 0), Math.min(size, bytes));
    yield* new TextDecoder().decode(tail).split("\n").slice(size > bytes ? 1 : 0, -1).reverse();
    bytes -= size;
  }
}

/** The items of those lines. */
export function* newestItems(directory: string, bytes: number): Generator<Logged> {
  for (const line of newestLines(directory, bytes)) {
    const item = attempt(() => JSON.parse(line));
    if (item) yield item;
  }
}
