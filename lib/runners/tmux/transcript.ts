// A turn's tokens. No hook reports them, but Claude Code writes each answer's into its transcript.
import type { Usage } from "../../../schemas/parts.ts";
import { attempt } from "../../process/files.ts";
import { readLines } from "../../process/lines.ts";
import { parseObject } from "../json_line.ts";

interface Entry {
  type?: string;
  promptId?: string;
  message?: { id?: string; usage?: Record<string, number> };
}

/** Where the next entry of a transcript will begin. */
export function endOfTranscript(path: string | undefined): number {
  return (path && attempt(() => Deno.statSync(path).size)) || 0;
}

/** The tokens of the answers to one prompt, which was given after `from`. Sub-agents are left out. */
export async function usageOf(
  path: string,
  from: number,
  prompt: string,
): Promise<Usage | undefined> {
  const file = await Deno.open(path);
  await file.seek(from, Deno.SeekMode.Start);
  // An answer has an entry for each of its blocks.
  const answers = new Map<string, Record<string, number>>();
  let current: string | undefined;
  for await (const { lines } of readLines(file.readable)) {
    for (const { type, promptId, message } of lines.map((line): Entry => parseObject(line) ?? {})) {
      if (type === "user") current = promptId ?? current;
      if (current === prompt && message?.id && message.usage) {
        answers.set(message.id, message.usage);
      }
    }
  }
  if (answers.size === 0) return undefined;
  const sum = (name: string): number =>
    answers.values().reduce((sum, it) => sum + (it[name] ?? 0), 0);
  const cached = sum("cache_read_input_tokens");
  return {
    input_tokens: sum("input_tokens") + sum("cache_creation_input_tokens") + cached,
    cached_input_tokens: cached,
    output_tokens: sum("output_tokens"),
  };
}
