// The two screens of the live view. Each keeps its own place, and fills the rows that it is given.
import type { Overview, Row } from "../agents/overview.ts";
import type { Context } from "../delivery/context.ts";
import { endOfLog } from "../logs/writer.ts";
import type { Size } from "../pretty/terminal_size.ts";
import { type Line, wrap } from "../pretty/text.ts";
import { attempt } from "../util/files.ts";
import { counted, visible } from "../util/text.ts";
import { logRows, newestWithMail, type Said } from "./log_tail.ts";
import { agentGrid, NO_AGENTS, summary } from "./table.ts";

/** What fills the terminal above its last row. */
export interface Screen {
  /** The keys that work here. */
  help: string;
  /** The agent that keys act on. */
  selected: Row | undefined;
  /** Goes down by so many rows, or as far as there are any. */
  move(rows: number): void;
  /** Reads what it shows besides the overview. */
  refresh?(context: Context): Promise<void>;
  lines(overview: Overview, size: Size): Line[];
}

const clamp = (value: number, least: number, most: number): number =>
  Math.max(least, Math.min(value, most));

/** What needs a person, in at most `rows` rows: in full if that fits, else one row each. */
function needLines({ needs }: Overview, { columns, rows }: Size): Line[] {
  const sentences = needs.map(({ message }) => visible(message));
  const whole = sentences.slice(0, rows + 1).flatMap((sentence) =>
    wrap(sentence, columns - 2).map((row, i) => `${i === 0 ? "!" : " "} ${row}`)
  );
  const texts = whole.length <= rows ? whole : sentences.map((sentence) => `! ${sentence}`);
  if (texts.length > rows) {
    texts.splice(rows - 1, Infinity, `! ${texts.length - rows + 1} more: see "rouse top --once".`);
  }
  return texts.map((text) => [[text, "warn"]]);
}

/** The agents as a tree, below what needs a person. */
export class TreeScreen implements Screen {
  readonly help = "↑↓ select  enter log  a attach  s stop  r resume  d deliver  q quit";
  selected: Row | undefined;
  #rows: Row[] = [];
  #index = 0;
  #first = 0;

  move(rows: number): void {
    this.#index = clamp(this.#index + rows, 0, this.#rows.length - 1);
    this.selected = this.#rows[this.#index];
  }

  lines(overview: Overview, { columns, rows: height }: Size): Line[] {
    const rows = this.#rows = overview.rows;
    // The selection stays with its agent when the order changes.
    const found = rows.findIndex(({ address }) => address === this.selected?.address);
    this.move(found < 0 ? 0 : found - this.#index);

    const needs = needLines(overview, { columns, rows: Math.max(Math.floor(height / 3), 1) });
    const top: Line[] = [[[rows.length > 0 ? summary(overview) : NO_AGENTS, "bold"]], ...needs];
    if (rows.length === 0) return top;
    const { titles, lineOf } = agentGrid(overview, columns - 2);
    const heading = [...top, ...height > 10 ? [[]] : [], [["  "], ...titles] satisfies Line]
      .slice(0, Math.max(height - 1, 0));
    const space = height - heading.length;
    const room = rows.length > space && space > 1 ? space - 1 : space;
    this.#first = clamp(this.#first, this.#index - room + 1, this.#index);
    this.#first = clamp(this.#first, 0, rows.length - room);
    const shown = rows.slice(this.#first, this.#first + room);
    const place = `  ${this.#first + 1} to ${this.#first + shown.length} of ${rows.length}`;
    return [
      ...heading,
      ...shown.map((row): Line => [[row === this.selected ? "> " : "  ", "bold"], ...lineOf(row)]),
      ...room < space ? [[[place, "dim"]] satisfies Line] : [],
    ];
  }
}

/** One agent's log. It follows the end, and holds still while scrolled back. */
export class LogScreen implements Screen {
  readonly help = "↑↓ scroll  G follow  a attach  s stop  r resume  q back";
  #items: Said[] = [];
  #readTo: string | undefined;
  #rows: Line[] = [];
  #back = 0;

  constructor(readonly selected: Row) {}

  async refresh(context: Context): Promise<void> {
    const end = JSON.stringify(attempt(() => endOfLog(this.selected.log)));
    if (end === this.#readTo) return;
    this.#items = await newestWithMail(context, this.selected);
    this.#readTo = end;
  }

  move(rows: number): void {
    this.#back = clamp(this.#back - rows, 0, this.#rows.length);
  }

  lines(overview: Overview, { columns, rows: height }: Size): Line[] {
    const { address } = this.selected;
    const agent = overview.rows.find((row) => row.address === address)?.agent;
    if (this.#back === 0) {
      this.#rows = logRows(this.#items, { columns, cells: columns, now: overview.now });
    }
    const room = Math.max(height - 1, 0);
    this.#back = clamp(this.#back, 0, this.#rows.length - room);
    const end = this.#rows.length - this.#back;
    const title = `${address}: ${agent?.state ?? "removed"}` +
      (this.#back > 0 ? `, ${counted(this.#back, "row")} back` : "") +
      (agent && end === 0 ? `, with no log here. Its host is ${agent.host}.` : "");
    return [[[visible(title), "bold"]], ...this.#rows.slice(Math.max(end - room, 0), end)];
  }
}
