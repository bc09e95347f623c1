// Text files as editors and shells save them.
import { badInput, causeOf, RouseError } from "../../schemas/error.ts";
import { tooLarge } from "../../schemas/sizes.ts";
import { byteLength } from "./bytes.ts";
import { attempt } from "./files.ts";
import { onAbort } from "./time.ts";

const CHUNK = 1 << 16;

/** An open file or pipe. Not a web stream, since loading those takes a tenth of a start-up. */
export type ByteSource = Pick<Deno.FsFile, "read" | "readSync" | "close">;

/** The bytes of a source, as they come. Throws when `signal` aborts, even in the midst of a wait. */
export async function* chunksOf(
  opening: ByteSource | Promise<ByteSource>,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array, void> {
  const aborted = Promise.withResolvers<never>();
  using _abort = onAbort(signal, () => aborted.reject(signal!.reason));
  const source = await Promise.race([opening, aborted.promise]);
  try {
    const buffer = new Uint8Array(CHUNK);
    for (let size; (size = await Promise.race([aborted.promise, source.read(buffer)]));) {
      yield buffer.slice(0, size);
    }
  } finally {
    attempt(() => source.close());
  }
}

/** As `chunksOf`, for a process with nothing else to do: it blocks, and so needs no thread. */
export function* chunksOfSync(source: ByteSource): Generator<Uint8Array, void> {
  const buffer = new Uint8Array(CHUNK);
  for (let size; (size = source.readSync(buffer));) yield buffer.slice(0, size);
}

/** A file to read, and how to name it in an error. */
export interface TextSource {
  /** Such as "The message file notes.md". */
  what: string;
  /** Past this many lines, reading stops and the file is refused. */
  maxLines?: number;
  open(): Promise<ByteSource> | ByteSource;
}

/** The source for a path. It may also be a pipe. */
export function fileSource(kind: string, path: string): TextSource {
  return { what: `The ${kind} ${path}`, open: () => Deno.open(path) };
}

function encodingOf(bytes: Uint8Array): string {
  const [a, b] = bytes;
  if (a === 0xff && b === 0xfe) return "utf-16le";
  if (a === 0xfe && b === 0xff) return "utf-16be";
  // Without a mark, UTF-16 shows as a NUL in most pairs of bytes, mostly on the same side.
  const zeros = [0, 0];
  const sample = bytes.subarray(0, 512);
  sample.forEach((byte, i) => byte === 0 && zeros[i % 2]!++);
  const [even, odd] = zeros as [number, number];
  if (bytes.length % 2 === 1 || sample.length < 4) return "utf-8";
  if (odd > sample.length / 4 && even * 2 <= odd) return "utf-16le";
  return even > sample.length / 4 && odd * 2 <= even ? "utf-16be" : "utf-8";
}

/** CRLF or CR throughout is an editor's habit. Mixed ends, as in a patch, are content. */
function withLineFeeds(text: string): string {
  if (!text.includes("\r") || /(?<!\r)\n/.test(text)) return text;
  return text.includes("\n") ? text.replace(/\r?\r\n/g, "\n") : text.replaceAll("\r", "\n");
}

function decode(bytes: Uint8Array, what: string): string {
  if (["255,254,0,0", "0,0,254,255"].includes(bytes.subarray(0, 4).join())) {
    throw badInput("bad_encoding", `${what} is UTF-32. Save it as UTF-8.`);
  }
  const encoding = encodingOf(bytes);
  try {
    return withLineFeeds(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    const lossy = new TextDecoder(encoding).decode(bytes);
    const line = lossy.slice(0, lossy.indexOf("\ufffd")).split("\n").length;
    throw badInput(
      "bad_encoding",
      `${what} is not valid ${encoding.toUpperCase()} on line ${line}. Save it as UTF-8.`,
    );
  }
}

/** Reads UTF-8 or UTF-16 text. Past `limit` bytes of UTF-8 it stops reading, and refuses. */
export async function readText(
  source: TextSource,
  limit: number,
  signal?: AbortSignal,
): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  let wide: boolean | undefined;
  let lines = 0;
  const countLines = (bytes: Uint8Array): void => {
    const { maxLines, what } = source;
    if (maxLines === undefined) return;
    for (let at = 0; (at = bytes.indexOf(10, at) + 1) > 0;) lines++;
    if (lines + (bytes.at(-1) === 10 ? 0 : 1) <= maxLines) return;
    const limit = `${maxLines}`.replace(/\B(?=(\d{3})+$)/g, ",");
    throw badInput("too_large", `${what} is over the limit of ${limit} lines. Split it.`);
  };
  try {
    for await (const value of chunksOf(source.open(), signal)) {
      chunks.push(value);
      size += value.length;
      wide ??= encodingOf(value.subarray(0, value.length & ~1)) !== "utf-8";
      if (!wide) countLines(value);
      if (size > (wide ? 2 * limit : limit) + 3) throw tooLarge(source.what, limit);
    }
  } catch (error) {
    if (error instanceof RouseError || signal?.aborted) throw error;
    const cause = causeOf(error).replace(/ \(os error.*/s, "");
    throw badInput("unreadable_file", `${source.what} cannot be read: ${cause}. Check the path.`);
  }
  const bytes = new Uint8Array(size);
  chunks.reduce((at, chunk) => (bytes.set(chunk, at), at + chunk.length), 0);
  const text = decode(bytes, source.what);
  if (byteLength(text) > limit) throw tooLarge(source.what, limit);
  if (lines === 0 && source.maxLines) countLines(new TextEncoder().encode(text));
  return text;
}
