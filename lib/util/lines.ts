import { MAX } from "../../schemas/sizes.ts";

const LF = 10;
const CR = 13;
const WORTH_FREEING = 1 << 16;
// Many short lines take many times their size while they are handled.
const LINES_AT_ONCE = 2048;

/** Some of the lines that one chunk completed, without their LF or CRLF. */
export interface Lines {
  lines: string[];
  /** True if this is a single line that passed the limit, and the rest of it is dropped. */
  truncated: boolean;
}

/** Splits a stream of UTF-8 into lines, holding at most `limit` bytes of any one of them. */
export async function* readLines(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  limit: number = MAX.outputLine,
): AsyncGenerator<Lines> {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  // The unfinished line. Shrinking the buffer gives its memory back at once, unlike dropping it.
  let held: ArrayBuffer | undefined;
  let size = 0;
  let dropping = false;
  const hold = (bytes: Uint8Array): void => {
    if (bytes.length === 0) return;
    // One byte of room for the CR of a line that is exactly at the limit.
    held ??= new ArrayBuffer(0, { maxByteLength: limit + 1 });
    if (size + bytes.length > held.byteLength) held.resize(size + bytes.length);
    new Uint8Array(held).set(bytes, size);
    size += bytes.length;
  };
  const release = (): Lines => {
    const bytes = new Uint8Array(held ?? new ArrayBuffer(0), 0, size);
    const length = bytes.at(-1) === CR && !dropping ? size - 1 : size;
    const text = decoder.decode(bytes.subarray(0, Math.min(length, limit)));
    if (size > WORTH_FREEING) held!.resize(0);
    size = 0;
    return { lines: [text], truncated: length > limit };
  };

  for await (const whole of chunks) {
    // In pieces, so that only a line which spans two of them can pass the limit.
    for (let at = 0; at < whole.length; at += limit) {
      const chunk = whole.subarray(at, at + limit);
      const first = chunk.indexOf(LF);
      let start = 0;
      if (dropping || size > 0 || first < 0) {
        const head = first < 0 ? chunk : chunk.subarray(0, first);
        if (!dropping) {
          const room = limit + 1 - size;
          hold(head.subarray(0, room));
          dropping = head.length > room;
          if (dropping || first >= 0) yield release();
        }
        if (first < 0) continue;
        dropping = false;
        start = first + 1;
      }
      const end = chunk.lastIndexOf(LF) + 1;
      if (end > start) {
        const text = decoder.decode(chunk.subarray(start, end));
        for (let from = 0; from < text.length;) {
          const lines: string[] = [];
          while (from < text.length && lines.length < LINES_AT_ONCE) {
            const feed = text.indexOf("\n", from);
            lines.push(text.slice(from, text.charCodeAt(feed - 1) === CR ? feed - 1 : feed));
            from = feed + 1;
          }
          yield { lines, truncated: false };
        }
      }
      hold(chunk.subarray(end));
    }
  }
  if (size > 0) yield release();
}
