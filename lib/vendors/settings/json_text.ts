// Changes one value in JSON text, and leaves every other byte alone: layout, comments, numbers.

/** The way to a value: keys of objects, and places in arrays. */
export type JsonPath = (string | number)[];

interface Node {
  /** With the key, in an object. */
  start: number;
  valueStart: number;
  end: number;
  key: string | number;
  /** Where the comma after it is. */
  comma?: number;
  value: unknown;
  children?: Node[];
}

const BLANK = /(?:\s+|\/\/.*|\/\*[^]*?\*\/)*/y;
const SCALAR = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|[\w.+-]+/y;

function parse(text: string): Node {
  let at = 0;
  const take = (pattern: RegExp): string => {
    pattern.lastIndex = at;
    const found = pattern.exec(text)?.[0] ?? "";
    at += found.length;
    return found;
  };
  const next = (): string | undefined => (take(BLANK), text[at]);
  const fail = (expected: string): never => {
    throw new SyntaxError(`line ${text.slice(0, at).split("\n").length} should have ${expected}`);
  };
  const scalar = (expected: string): unknown => {
    try {
      return JSON.parse(take(SCALAR));
    } catch {
      return fail(expected);
    }
  };
  const node = (key: string | number, start?: number): Node => {
    const open = next();
    const where = { key, start: start ?? at, valueStart: at };
    if (open !== "{" && open !== "[") return { ...where, value: scalar("a value"), end: at };
    const close = open === "{" ? "}" : "]";
    const children: Node[] = [];
    at++;
    for (let more = next() !== close; more; more = children.at(-1)!.comma !== undefined) {
      const child = open === "{" ? member() : node(children.length);
      if (next() === ",") child.comma = at++;
      children.push(child);
    }
    if (next() !== close) fail(`a comma or ${close}`);
    const value = open === "{"
      ? Object.fromEntries(children.map(({ key, value }) => [key, value]))
      : children.map(({ value }) => value);
    return { ...where, children, value, end: ++at };
  };
  const member = (): Node => {
    if (next() !== '"') fail("a key in double quotes");
    const [start, key] = [at, scalar("a key") as string];
    if (next() !== ":") fail("a colon");
    at++;
    return node(key, start);
  };
  const root = node("");
  return next() === undefined ? root : fail("nothing more");
}

/** The nodes along a path, from the root, for as far as they exist. Of equal keys the last counts. */
function follow(text: string, path: JsonPath): Node[] {
  const nodes = [parse(text)];
  for (const [depth, key] of path.entries()) {
    const { children, value } = nodes.at(-1)!;
    const wanted = typeof key === "number" ? "an array" : "an object";
    if (!children || Array.isArray(value) !== (wanted === "an array")) {
      throw new SyntaxError(`${path.slice(0, depth).join(".") || "it"} should be ${wanted}`);
    }
    const child = children.findLast((it) => it.key === key);
    if (!child) break;
    nodes.push(child);
  }
  return nodes;
}

const splice = (text: string, from: number, to: number, insert = ""): string =>
  text.slice(0, from) + insert + text.slice(to);

const indentAt = (text: string, at: number): string =>
  /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", at) + 1))![0];

/** The value at a path, if there is one. Bad JSON throws a `SyntaxError` that names the place. */
export function getJson(text: string, path: JsonPath): unknown {
  return follow(text, path)[path.length]?.value;
}

/** The text with this value at the path. What is new goes last, in the layout of the rest. */
export function setJson(text: string, path: JsonPath, value: unknown): string {
  const nodes = follow(text, path);
  const { children, start, valueStart, end } = nodes.at(-1)!;
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const step = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const outer = eol + indentAt(text, start);
  const spell = (it: unknown, line: string): string =>
    JSON.stringify(it, null, step).replaceAll("\n", line);
  const [key, ...deeper] = path.slice(nodes.length - 1);
  if (key === undefined) return splice(text, valueStart, end, spell(value, outer));

  const whole = deeper.reduceRight<unknown>(
    (inner, key) => typeof key === "number" ? [inner] : { [key]: inner },
    value,
  );
  const line = outer + step;
  const entry = line + (typeof key === "string" ? `${JSON.stringify(key)}: ` : "") +
    spell(whole, line);
  const last = children!.at(-1);
  if (!last) return splice(text, valueStart + 1, valueStart + 1, entry + outer);
  // A comment at the end of the last entry's line stays with that entry.
  const comment = /^([ \t]*\/\/.*)?/.exec(text.slice(last.end))![0];
  return splice(text, last.end, last.end + comment.length, `,${comment}${entry}`);
}

/** The text without the value at the path, nor any object or array that held only that. */
export function removeJson(text: string, path: JsonPath): string {
  const nodes = follow(text, path);
  if (nodes.length <= path.length) return text;
  const [parent, node] = nodes.slice(-2) as [Node, Node];
  const siblings = parent.children!;
  const from = text.slice(0, node.start).trimEnd().length;
  if (siblings.length === 1) {
    const inside = text.slice(parent.valueStart + 1, from) + text.slice(node.end, parent.end - 1);
    if (inside.trim() === "") {
      if (path.length > 1) return removeJson(text, path.slice(0, -1));
      return splice(text, parent.valueStart + 1, parent.end - 1);
    }
  }
  // A comment before it runs to the end of its line, so what follows must be on another.
  const keepsLine = /\/\/.*$/.test(text.slice(0, from)) &&
    !/^,?[ \t]*\r?\n/.test(text.slice(node.end));
  const cut = (text: string): string => splice(text, keepsLine ? node.start : from, node.end);
  if (node.comma !== undefined) return cut(splice(text, node.comma, node.comma + 1));
  const comma = siblings.at(-2)?.comma;
  return comma === undefined ? cut(text) : splice(cut(text), comma, comma + 1);
}
