// Changes one value in TOML text, and leaves every other byte alone. The library's `patch` gets only
// the statement that changes: given a whole file, it evens out line ends and blank lines.

// Outside the bundle, of which it would be a third.
const { parse, parseDocument, patch } = await import("@decimalturn/toml-patch");

/** A header or an assignment, as whole lines. */
interface Statement {
  start: number;
  end: number;
  /** The table that it opens, or is in. */
  table: string[];
  /** The table, and for an assignment its key. */
  path: string[];
}

type Table = Record<string, unknown>;

const startsWith = (path: string[], prefix: string[]): boolean =>
  prefix.every((part, i) => path[i] === part);

function valuesOf(text: string): Table {
  try {
    return parse(text, { integersAsBigInt: false });
  } catch (error) {
    // The library's message quotes the line, which may hold a secret.
    const { line } = error as { line?: number };
    throw new SyntaxError(`${line ? `line ${line}` : "it"} is not TOML`);
  }
}

function statementsOf(text: string): Statement[] {
  const starts = [...text.matchAll(/\n/g)].map(({ index }) => index + 1);
  starts.unshift(text.startsWith("\ufeff") ? 1 : 0);
  const lines = ({ start, end }: Record<"start" | "end", { line: number }>) => ({
    start: starts[start.line - 1]!,
    end: starts[end.line]!,
  });
  return parseDocument(text).cst.flatMap((block) => {
    const table = "items" in block ? block.key.item.value : [];
    const assignments = ("items" in block ? block.items : [block]).flatMap((it) =>
      "key" in it ? [{ ...lines(it.loc), table, path: [...table, ...it.key.value] }] : []
    );
    const header = "items" in block ? [{ ...lines(block.key.loc), table, path: table }] : [];
    return [...header, ...assignments];
  });
}

/** Applies an edit that works on whole lines. A text with no final line end keeps having none. */
function byLines(text: string, edit: (lines: string, eol: string) => string): string {
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  if (/^\ufeff?$/.test(text) || text.endsWith("\n")) return edit(text, eol);
  return edit(text + eol, eol).replace(/\r?\n$/, "");
}

/** If the path leads into an inline table, the text with the value there set or, if none, removed. */
function patchInline(text: string, path: string[], value?: unknown): string | undefined {
  const holder = statementsOf(text).find((it) =>
    it.table.length < it.path.length && it.path.length < path.length && startsWith(path, it.path)
  );
  if (!holder) return undefined;
  const source = text.slice(holder.start, holder.end);
  const root = parse(source);
  const parent: Table = path.slice(holder.table.length, -1).reduce((it, k) => it[k] ??= {}, root);
  if (value === undefined) delete parent[path.at(-1)!];
  else parent[path.at(-1)!] = value;
  // A comma at the end of an inline table is not TOML 1.0.
  const patched = patch(source, root, { trailingComma: false });
  return text.slice(0, holder.start) + patched + text.slice(holder.end);
}

/** The value at a path, if there is one. Bad TOML throws a `SyntaxError` that names the place. */
export function getToml(text: string, path: string[]): unknown {
  return path.reduce<unknown>((table, key, depth) => {
    if (table === undefined) return undefined;
    if (Object.prototype.toString.call(table) === "[object Object]") return (table as Table)[key];
    throw new SyntaxError(`${path.slice(0, depth).join(".")} should be a table`);
  }, valuesOf(text));
}

/** The text with this value at the path. Strings, numbers and arrays are spelled as in JSON. */
export function setToml(text: string, path: string[], value: unknown): string {
  const isNew = getToml(text, path) === undefined;
  return byLines(text, (lines, eol) => {
    const patched = patchInline(lines, path, value);
    if (patched !== undefined) return patched;
    const table = path.slice(0, -1);
    const own = (): Statement[] =>
      statementsOf(lines).filter((it) =>
        it.table.length < path.length && startsWith(it.path, table)
      );
    const old = own().find((it) => it.path.length === path.length && startsWith(it.path, path));
    // A table may have the name that the value is to get.
    if (!old && !isNew) lines = removeToml(lines, path);
    const last = old ?? own().at(-1);
    const at = last?.end ?? lines.length;
    const header = last ? "" : `${lines.includes("\n") ? eol : ""}[${table.join(".")}]${eol}`;
    const key = path.slice((last?.table ?? table).length).join(".");
    return `${lines.slice(0, old?.start ?? at)}${header}${key} = ${JSON.stringify(value)}${eol}` +
      lines.slice(at);
  });
}

/** The text without the value or table at the path. Comments on lines of their own stay. */
export function removeToml(text: string, path: string[]): string {
  if (getToml(text, path) === undefined) return text;
  return byLines(text, (lines) =>
    patchInline(lines, path) ??
      statementsOf(lines).filter((it) => startsWith(it.path, path)).reduceRight((left, it) => {
        const before = left.slice(0, it.start);
        const isHeader = it.path.length === it.table.length;
        return (isHeader ? before.replace(/(?<=\n)\r?\n$/, "") : before) + left.slice(it.end);
      }, lines));
}
