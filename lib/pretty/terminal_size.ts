import { attempt } from "../util/files.ts";

/** A terminal's size in cells. */
export interface Size {
  columns: number;
  rows: number;
}

/** The size of the terminal. One that does not know it says zero. */
export function terminalSize(): Size {
  const size = attempt(() => Deno.consoleSize());
  return { columns: size?.columns || 80, rows: size?.rows || 24 };
}
