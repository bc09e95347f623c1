// Text in the cells of a terminal.
import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";

const GRAPHEMES = new Intl.Segmenter();

/** How a piece of text is set off, where there is colour. */
export type Tone = "plain" | "dim" | "bold" | "good" | "warn" | "bad";

/** One row of the screen, as pieces that are already visible text. */
export type Line = [text: string, tone?: Tone][];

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

/** A span of time in its two largest units. */
export function age(ms: number): string {
  const s = Math.max(0, Math.floor(ms / 1000));
  const pair = (large: number, unit: string, small: number, part: string): string =>
    `${Math.floor(large)}${unit}${String(Math.floor(small)).padStart(2, "0")}${part}`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return pair(s / 60, "m", s % 60, "s");
  return s < 86_400
    ? pair(s / 3600, "h", s / 60 % 60, "m")
    : pair(s / 86_400, "d", s / 3600 % 24, "h");
}

/** A count of tokens in three digits. */
export function tokens(count: number): string {
  const rounded = +count.toPrecision(3);
  const power = Math.min(Math.floor((String(rounded).length - 1) / 3), 3);
  return `${+(rounded / 1000 ** power).toPrecision(3)}${["", "k", "M", "G"][power]}`;
}

/** An amount of money, which never passes for none. */
export function dollars(amount: number): string {
  return amount > 0 && amount < 0.005 ? "<$0.01" : `$${amount.toFixed(2)}`;
}
