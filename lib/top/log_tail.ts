// The end of an agent's log, for a person.
import type { Event } from "../../schemas/stream.ts";
import { type Logged, newestItems } from "../logs/tail.ts";
import { counted, lastLineOf, visible } from "../util/text.ts";
import { clip, type Line, type Tone, wrap } from "./text.ts";

const LAST_LINE_BYTES = 1 << 16;
const VIEW = { bytes: 1 << 20, rows: 2000, characters: 4000 };

/** The last that the agent said in its newest turn. */
export function lastSaid(directory: string): string {
  for (const item of newestItems(directory, LAST_LINE_BYTES)) {
    if (item.type === "TurnStarted") break;
    const line = "text" in item && lastLineOf(item.text);
    if (line) return line;
  }
  return "";
}

function wording(item: Exclude<Logged, Event>): [string, Tone] {
  switch (item.type) {
    case "Text":
      return [item.text, "plain"];
    case "Stderr":
      return [item.text, "warn"];
    case "Waiting":
      return [`── waiting: ${item.detail ?? item.reason}`, "dim"];
    case "TurnStarted":
      return [`── turn ${item.turn}, with ${counted(item.message_ids.length, "message")}`, "bold"];
    case "TurnEnded":
      return item.outcome === "ok"
        ? [`── turn ${item.turn} ok`, "good"]
        : [`── turn ${item.turn} ${item.outcome}: ${item.reason ?? ""}`, "bad"];
  }
}

function rowsOf(item: Logged, columns: number): Line[] {
  if (item.type === "Event") {
    return [[[clip(visible(JSON.stringify(item.event).slice(0, 2 * columns)), columns), "dim"]]];
  }
  const [text, tone] = wording(item);
  return text.split(/\r?\n/).slice(-VIEW.rows)
    .flatMap((line) => wrap(clip(visible(line), VIEW.characters), columns))
    .map((row) => [[row, tone]]);
}

/** The newest rows of a log, oldest first. */
export function logRows(directory: string, columns: number): Line[] {
  const rows: Line[] = [];
  for (const item of newestItems(directory, VIEW.bytes)) {
    if (rows.push(...rowsOf(item, columns).slice(-VIEW.rows).reverse()) >= VIEW.rows) break;
  }
  return rows.reverse();
}
