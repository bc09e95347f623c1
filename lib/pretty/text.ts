// Text in the cells of a terminal.
import { visible } from "../util/text.ts";
import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";

const GRAPHEMES = new Intl.Segmenter();
const SGR: Record<Tone, number> = { plain: 0, bold: 1, dim: 2, bad: 31, good: 32, warn: 33 };
// Wrapping slows down with a line's length, so a very long one is wrapped in stretches.
const STRETCH = /.{1,4000}/gu;

/** How a piece of text is set off, where there is colour. */
export type Tone = "plain" | "dim" | "bold" | "good" | "warn" | "bad";

/** One row of the screen, as pieces that are already visible text. */
export type Line = [text: string, tone?: Tone][];

/** Where lines go, and when. */
export interface Page {
  /** The width of a table. */
  columns: number;
  /** The width of prose, which is endless in a file. */
  cells: number;
  now: number;
}

/** The width of a table where there is no terminal. */
export const COLUMNS_OF_A_FILE = 120;

/** The cells that visible text takes. */
export const widthOf: (text: string) => number = stringWidth;

/** Visible text in at most so many cells, marked if it was cut. */
export function clip(text: string, cells: number): string {
  if (widthOf(text) <= Math.max(cells, 0)) return text;
  for (const { segment, index } of GRAPHEMES.segment(text)) {
    if (cells <= 0) break;
    if ((cells -= widthOf(segment)) <= 0) return `${text.slice(0, index)}…`;
  }
  return "";
}

/** A line in at most so many cells. */
export function clipLine(line: Line, cells: number): Line {
  return line.map(([text, tone]) => {
    const shown = clip(text, cells);
    cells = shown === text ? cells - widthOf(shown) : 0;
    return [shown, tone];
  });
}

/** Visible text as rows of at most so many cells, broken at a space where there is one. */
export function wrap(text: string, cells: number): string[] {
  // The library's own trimming would take the text's indentation too.
  const rowsOf = (text: string, hard: boolean): string[] =>
    wrapAnsi(text, Math.max(cells, 2), { hard, trim: false }).split("\n")
      .map((row, i) => i === 0 ? row.trimEnd() : row.trim()).filter((row, i) => row || i === 0);
  // In two steps, so that a word which is too long for any row starts on a new one.
  return rowsOf(text, false).flatMap((row) => rowsOf(row, true));
}

/** A line without its tones. */
export function plain(line: Line): string {
  return line.map(([text]) => text).join("").trimEnd();
}

/** A line as a terminal takes it. */
export function paint(line: Line, hasColour: boolean): string {
  return line.map(([text, tone = "plain"]) =>
    hasColour && text && tone !== "plain" ? `\x1b[${SGR[tone]}m${text}\x1b[0m` : text
  ).join("");
}

/** Text behind a margin, which goes on as `hanging`. No row of it can pass for one of ours. */
export function indented(
  text: string,
  cells: number,
  margin: Line[number],
  { tone = "plain", hanging = margin[0] }: { tone?: Tone; hanging?: string } = {},
): Line[] {
  const room = cells - widthOf(margin[0]);
  return text.trimEnd().split(/\r?\n/)
    .map((line) => visible(line.replaceAll("\t", "    ")))
    .flatMap((line) => room === Infinity ? line : line.match(STRETCH) ?? "")
    // No character takes more than two cells.
    .flatMap((line) => line.length * 2 <= room ? line : wrap(line, room))
    .map((row, i) => [[i === 0 ? margin[0] : hanging, margin[1]], [row, tone]]);
}

/** A sentence of ours, after a sign if it has one. */
export function sentence(text: string, cells: number, tone: Tone = "plain", sign = ""): Line[] {
  const hanging = " ".repeat(sign.length);
  return indented(text, cells, [sign, tone], { tone, hanging });
}

/** What somebody wrote, behind a bar. */
export function quoted(text: string, cells: number, indent = "  "): Line[] {
  return indented(text, cells, [`${indent}| `, "dim"]);
}
