// Decides whether two paths or globs can name the same file, whether or not that file exists yet.
import { badInput } from "../../schemas/error.ts";

/** An absolute path or glob. */
export interface PathPattern {
  path: string;
  /** How many leading characters of `path` are plain text, whatever they look like. */
  literal: number;
  /** Whether it also stands for all that lies below what it names. */
  directory: boolean;
}

/** Matches any run of elements: `*` among characters, `**` among segments. */
const STAR = Symbol("star");
type Sequence<T> = (T | typeof STAR)[];
/** One character: any of `chars`, or, if negated, any other. */
type CharSet = { chars: Set<string>; negated: boolean };
type Segment = Sequence<CharSet>;

const MAX_ALTERNATIVES = 256;
const TOKEN = /\[[!^]?[^\]]+\]|./gsu;

const plain = (char: string): CharSet => ({ chars: new Set([char]), negated: false });

function parseToken(token: string): CharSet | typeof STAR {
  if (token === "*") return STAR;
  if (token === "?") return { chars: new Set(), negated: true };
  const [, not, members] = /^\[([!^]?)(.+)\]$/su.exec(token) ?? [];
  if (members === undefined) return plain(token);
  const chars = new Set<string>();
  for (const [, from, to = from] of members.matchAll(/(.)(?:-(.))?/gsu)) {
    for (let code = from!.codePointAt(0)!; code <= to!.codePointAt(0)!; code++) {
      chars.add(String.fromCodePoint(code));
    }
  }
  return { chars, negated: not !== "" };
}

function expandBraces(glob: string): string[] {
  const globs = new Set([glob]);
  let expanded = 0;
  // A set's iterator also visits what is added on the way.
  for (const text of globs) {
    const group = /\{([^{}]*,[^{}]*)\}/.exec(text);
    if (group === null) continue;
    globs.delete(text);
    for (const choice of group[1]!.split(",")) globs.add(text.replace(group[0], () => choice));
    if (Math.max(globs.size, ++expanded) > MAX_ALTERNATIVES) {
      throw badInput(
        "too_large",
        `Cannot claim ${glob}: its braces give more than ${MAX_ALTERNATIVES} alternatives. ` +
          `Use * or claim their directory.`,
      );
    }
  }
  return [...globs];
}

/** Each way to read a pattern. `[id]` is a class to a shell, but a name to a web framework. */
function readings({ path, literal, directory }: PathPattern): Sequence<Segment>[] {
  const split = (text: string) => text.split("/").filter(Boolean);
  const prefix = split(path.slice(0, literal)).map((name) => [...name].map(plain));
  return expandBraces(path.slice(literal)).flatMap((glob) =>
    (glob.includes("[") ? [TOKEN, /./gsu] : [TOKEN]).map((token) => {
      const rest: Sequence<Segment> = split(glob).map((name) =>
        name === "**" ? STAR : name.match(token)!.map(parseToken)
      );
      return directory ? [...prefix, ...rest, STAR] : [...prefix, ...rest];
    })
  );
}

/**
 * Whether `a` and `b` can be walked to their ends together, pairing elements that `fit`. A star in
 * `a` takes up any part of `b`; a star in `b` does the same only if `mutual`.
 */
function align<T>(
  a: Sequence<T>,
  b: Sequence<T>,
  mutual: boolean,
  fit: (a: T, b: T) => boolean,
): boolean {
  const width = b.length + 1;
  const reached = new Set([0]);
  for (const position of reached) {
    const x = a[Math.floor(position / width)];
    const y = b[position % width];
    if (x === undefined && y === undefined) return true;
    if (x === STAR || (y === STAR && mutual)) {
      if (x !== undefined) reached.add(position + width);
      if (y !== undefined) reached.add(position + 1);
    } else if (x !== undefined && y !== undefined && y !== STAR && fit(x, y)) {
      reached.add(position + width + 1);
    }
  }
  return false;
}

function intersects(a: CharSet, b: CharSet): boolean {
  if (a.negated) return b.negated || intersects(b, a);
  return b.negated ? !a.chars.isSubsetOf(b.chars) : !a.chars.isDisjointFrom(b.chars);
}

function includes(a: CharSet, b: CharSet): boolean {
  return !intersects({ chars: a.chars, negated: !a.negated }, b);
}

/** Spelling out a path below another shows that the other is a directory, whatever it looks like. */
function startsWith(inner: PathPattern, outer: PathPattern): boolean {
  return `${inner.path}/`.startsWith(`${outer.path}/`);
}

/** Throws if `pattern` is too large to compare with others. */
export function checkPattern(pattern: PathPattern): void {
  readings(pattern);
}

/** Whether some file could match both patterns. */
export function overlaps(a: PathPattern, b: PathPattern): boolean {
  if (startsWith(a, b) || startsWith(b, a)) return true;
  if (diverge(a, b)) return false;
  const others = readings(b);
  return readings(a).some((x) =>
    others.some((y) => align(x, y, true, (s, t) => align(s, t, true, intersects)))
  );
}

/** Whether all that matches `inner` matches `outer`. Between two intricate globs it may err to no. */
export function covers(outer: PathPattern, inner: PathPattern): boolean {
  if (startsWith(inner, outer)) return true;
  if (diverge(outer, inner)) return false;
  const outers = readings(outer);
  return readings(inner).every((y) =>
    outers.some((x) => align(x, y, false, (s, t) => align(s, t, false, includes)))
  );
}

/** The quick answer for most pairs: they differ before either has a wildcard. */
function diverge(a: PathPattern, b: PathPattern): boolean {
  const shared = Math.min(a.literal, b.literal);
  return a.path.slice(0, shared) !== b.path.slice(0, shared);
}
