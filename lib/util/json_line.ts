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
