import { badInput, type RouseError } from "./error.ts";

/** The root of every address: the person. */
export const ROOT = "cli";

const MAX_SEGMENTS = 16;
// These words follow a command where an agent's name would.
const RESERVED = [ROOT, "request-schema", "response-schema"];

/** Whether the text may stand in an address, after the root. */
export function isSegment(text: string): boolean {
  return /^(?!-|\.\.?$)[A-Za-z0-9._-]{1,64}$/.test(text) && !RESERVED.includes(text);
}

/** Reads an address as a file path is read: absolute if it starts with the root, else from `base`. */
export function resolveAddress(base: string, text: string): string {
  const bad = (why: string): RouseError =>
    badInput(
      "bad_address",
      `Cannot use ${JSON.stringify(text.slice(0, 200))} as an address: ${why}.`,
    );
  const parts = text.split("/");
  const segments = parts[0] === ROOT ? parts.splice(0, 1) : base.split("/");
  for (const part of parts) {
    if (part === "..") {
      if (segments.length === 1) throw bad(`it leads above "${ROOT}"`);
      segments.pop();
    } else if (isSegment(part)) segments.push(part);
    else if (RESERVED.includes(part)) throw bad(`"${part}" is reserved, so choose another name`);
    else if (part !== ".") {
      throw bad('each segment is 1 to 64 of A-Z a-z 0-9 . _ - and does not start with "-"');
    }
  }
  if (segments.length > MAX_SEGMENTS) throw bad(`it has more than ${MAX_SEGMENTS} segments`);
  return segments.join("/");
}

/** Whether `address` is a strict descendant of `ancestor`, by whole segments. */
export function isBelow(address: string, ancestor: string): boolean {
  return address.startsWith(`${ancestor}/`);
}

/** Whether `address` is `ancestor` or one of its descendants. */
export function isWithin(address: string, ancestor: string): boolean {
  return address === ancestor || isBelow(address, ancestor);
}

/** The last segment of an address. */
export function nameOf(address: string): string {
  return address.slice(address.lastIndexOf("/") + 1);
}
