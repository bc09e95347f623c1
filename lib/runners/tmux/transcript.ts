// A turn's tokens. No hook reports them, but Claude Code writes each answer's into its transcript.
import type { Usage } from "../../../schemas/parts.ts";
import { attempt } from "../../util/files.ts";
import { readLines } from "../../util/lines.ts";
import { sleep } from "../../util/time.ts";
import { parseObject } from "../../util/json_line.ts";

/** The transcript is written in batches, so the last answer may come after the Stop hook. */
const LATE_MS = 2000;

interface Answer {
  id: string;
  usage?: Record<string, number>;
  content?: { text?: string }[];
}

interface Entry {
  type?: string;
  promptId?: string;
  message?: Answer;
}

/** A prompt in a transcript, somewhere after the byte `from`. */
export interface Place {
  path: string;
  from: number;
  prompt: string;
}

/** Where the next entry of a transcript will begin. */
export function endOfTranscript(path: string | undefined): number {
  return (path && attempt(() => Deno.statSync(path).size)) || 0;
}

async function answersTo({ path, from, prompt }: Place): Promise<Answer[]> {
  const file = await Deno.open(path);
  await file.seek(from, Deno.SeekMode.Start);
  // An answer has an entry for each of its blocks.
  const answers = new Map<string, Answer>();
  let current: string | undefined;
  for await (const { lines } of readLines(file.readable)) {
    for (const { type, promptId, message } of lines.map((line): Entry => parseObject(line) ?? {})) {
      if (type === "user") current = promptId ?? current;
      if (current === prompt && message?.usage) answers.set(message.id, message);
    }
  }
  return [...answers.values()];
}

/** The tokens of the answers to a prompt, up to `result` if there is one. Sub-agents are left out. */
export async function usageOf(place: Place, result?: string | null): Promise<Usage | undefined> {
  let answers: Answer[];
  for (const end = Date.now() + LATE_MS;; await sleep(15)) {
    answers = await answersTo(place).catch(() => []);
    const said = answers.at(-1)?.content?.at(-1)?.text?.trim();
    if (!result || (said && result.trim().endsWith(said)) || Date.now() > end) break;
  }
  if (answers.length === 0) return undefined;
  const sum = (name: string): number =>
    answers.reduce((sum, it) => sum + (it.usage![name] ?? 0), 0);
  const cached = sum("cache_read_input_tokens");
  return {
    input_tokens: sum("input_tokens") + sum("cache_creation_input_tokens") + cached,
    cached_input_tokens: cached,
    output_tokens: sum("output_tokens"),
  };
}
