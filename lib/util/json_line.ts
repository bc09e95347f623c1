/** The JSON object that a line of output holds, or null if it holds anything else. */
export function parseObject(line: string): Record<string, unknown> | null {
  // A failed parse is slow, so plain text is told apart first.
  if (line[0] !== "{" && !/^\s*\{/.test(line)) return null;
  try {
    return JSON.parse(line);
  } catch {
    return null;
  }
}

// Escaped ASCII letters are left out, so that a name has only one spelling.
const STRING = String
  .raw`"[^"\\\0-\x1f]*(?:\\(?:["\\/bfnrt]|u(?!00[67])[\da-fA-F]{4})[^"\\\0-\x1f]*)*"`;
const SCALAR = String.raw`${STRING}|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null`;
// Each level doubles the pattern.
const DEPTH = 3;

function objectOf(value: string, guard = ""): string {
  return String.raw`\{(?:${guard}${STRING}: ?(?:${value})(?:, ?(?=")|(?=\})))*\}`;
}

function valueOf(depth: number): string {
  if (depth === 0) return SCALAR;
  const inner = valueOf(depth - 1);
  return String.raw`${SCALAR}|${objectOf(inner)}|\[(?:(?:${inner})(?:, ?(?!\])|(?=\])))*\]`;
}

/**
 * Matches only JSON objects whose "type" is none of these lower-case words, four times as fast as a
 * parse. It misses those that are deep or oddly spaced, its first use takes milliseconds, and a line
 * of many megabytes overflows its stack.
 */
export function objectsOtherThan(types: string[]): RegExp {
  return new RegExp(`^${objectOf(valueOf(DEPTH), `(?!"type": ?"(?:${types.join("|")})")`)}$`);
}
