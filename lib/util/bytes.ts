// Text measured in bytes of UTF-8.

/** The length of a text in UTF-8. */
export function byteLength(text: string): number {
  return /[^\0-\x7f]/.test(text) ? new TextEncoder().encode(text).length : text.length;
}

/** The longest start of `text` that fits in `limit` bytes, cut between characters. */
export function cutToBytes(text: string, limit: number): string {
  if (text.length * 3 <= limit) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(limit)).read);
}
