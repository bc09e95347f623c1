// Changes one table in TOML text, and leaves every other byte alone.

/** A header or an assignment, up to and with the end of its last line. */
interface Statement {
  start: number;
  end: number;
  /** The table that it opens, or is in. */
  table: string[];
  /** Null for a header. */
  key: string[] | null;
  /** The value as written, without blanks and comments. */
  value: string;
}

const PART = String.raw`[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`;
const KEY = String.raw`[ \t]*(?:${PART})(?:[ \t]*\.[ \t]*(?:${PART}))*[ \t]*`;
const OPENING = new RegExp(String.raw`[ \t]*\[\[?(${KEY})\]\]?|(${KEY})=`, "y");
const BLANK_LINES = /\ufeff?(?:[ \t]*(?:#.*)?(?:\r?\n|$))*/y;
const TOKEN = new RegExp(
  String.raw`"""(?:[^\\]|\\[^])*?"{3,5}|'''[^]*?'{3,5}|(?!"""|''')(?:${PART})|#.*|[\t\r\n !$-&(-~]`,
  "y",
);

const partsOf = (key: string): string[] =>
  key.match(new RegExp(PART, "g"))!.map((part) => part.replace(/^["']|["']$/g, ""));

const startsWith = (path: string[], prefix: string[]): boolean =>
  prefix.every((part, i) => path[i] === part);

function scan(text: string): Statement[] {
  const statements: Statement[] = [];
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const found = pattern.exec(text);
    at += found?.[0].length ?? 0;
    return found;
  };
  for (let table: string[] = []; take(BLANK_LINES), at < text.length;) {
    const start = at;
    const fail = (): never => {
      throw new SyntaxError(`line ${text.slice(0, start).split("\n").length} is not TOML`);
    };
    const [, header, key] = take(OPENING) ?? fail();
    if (header) table = partsOf(header);
    let value = "";
    for (let depth = 0; depth > 0 || at < text.length;) {
      const [token] = take(TOKEN) ?? fail();
      if (token === "\n" && depth === 0) break;
      if (token === "[" || token === "{") depth++;
      if (token === "]" || token === "}") depth--;
      if (!/^[\s#]/.test(token)) value += token;
    }
    if (!key !== !value) fail();
    statements.push({ start, end: at, table, key: key ? partsOf(key) : null, value });
  }
  return statements;
}

/** The statements of a table and of those below it. Throws if it is not spelled with a header. */
function statementsOf(text: string, table: string[]): Statement[] {
  const all = scan(text);
  for (const { table: above, key, start } of all) {
    const path = [...above, ...key ?? []];
    if (key && above.length < table.length && startsWith(path, table.slice(0, path.length))) {
      const line = text.slice(0, start).split("\n").length;
      throw new SyntaxError(`line ${line} should be a table with a header, [${path.join(".")}]`);
    }
  }
  return all.filter((statement) => startsWith(statement.table, table));
}

const assignment = (own: Statement[], table: string[], key: string): Statement | undefined =>
  own.find((it) => it.table.length === table.length && it.key?.join(".") === key);

/** The value of a key as it is written, less blanks. Bad TOML throws a `SyntaxError`. */
export function getToml(text: string, table: string[], key: string): string | undefined {
  return assignment(statementsOf(text, table), table, key)?.value.replace(/,\]$/, "]");
}

/** Applies an edit that works on whole lines. A text with no final line end keeps having none. */
function byLines(text: string, edit: (lines: string, eol: string) => string): string {
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  if (/^\ufeff?$/.test(text) || text.endsWith("\n")) return edit(text, eol);
  return edit(text + eol, eol).replace(/\r?\n$/, "");
}

/** The text with this key set. Strings, numbers and arrays are spelled in TOML as in JSON. */
export function setToml(text: string, table: string[], key: string, value: unknown): string {
  return byLines(text, (lines, eol) => {
    const own = statementsOf(lines, table);
    const old = assignment(own, table, key);
    const last = own.findLast((it) => it.table.length === table.length);
    const at = last?.end ?? lines.length;
    const header = last ? "" : `${lines.includes("\n") ? eol : ""}[${table.join(".")}]${eol}`;
    return `${lines.slice(0, old?.start ?? at)}${header}${key} = ${JSON.stringify(value)}${eol}` +
      lines.slice(old?.end ?? at);
  });
}

/** The text without a table and those below it. Comments on lines of their own stay. */
export function removeToml(text: string, table: string[]): string {
  return byLines(
    text,
    (lines) =>
      statementsOf(lines, table).reduceRight((left, { start, end, key }) => {
        const before = left.slice(0, start);
        return (key ? before : before.replace(/(?<=\n)\r?\n$/, "")) + left.slice(end);
      }, lines),
  );
}
