import { attempt } from "../util/files.ts";
import { parseObject } from "../util/json_line.ts";

/** A CLI's JSON settings. Empty if they cannot be read, so that its defaults are assumed. */
export function settingsIn(file: string): Record<string, unknown> {
  return parseObject(attempt(() => Deno.readTextFileSync(file).trim()) ?? "") ?? {};
}
