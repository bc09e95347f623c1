// What a database must offer. Each function exported by the other files here is one transaction
// over this, in SQL that SQLite and PostgreSQL both speak.

/** A bound value. Users' text is stored as JSON, which keeps NULs and lone surrogates. */
export type Param = string | number | null;

/** A boolean, as both databases store one. */
export type Bit = 0 | 1;

/** Statements inside one transaction, with `?` for each parameter. */
export interface Sql {
  all<Row>(statement: string, ...params: Param[]): Promise<Row[]>;
  /** Returns how many rows it changed. */
  run(statement: string, ...params: Param[]): Promise<number>;
}

/** A transaction that writes. */
export interface Transaction extends Sql {
  /** When it began. */
  now: number;
  /** The name of this host. */
  host: string;
  /** Has this agent woken after the commit, if it has work. */
  wake(address: string): void;
  /** Has the owners look whether their turns are to end, after the commit. */
  ringHalted(): void;
}

/** What listeners can ask to hear of: any change, or just a stop or a removal. */
export type Topic = "changed" | "halted";

/** How a write may be scheduled, and whom it concerns. */
export interface WriteOptions {
  /** It only adds rows, so it may run beside others of its kind. */
  appendOnly?: boolean;
  /** Texts that it binds, alone or inside others. A server is sent them before any lock is taken. */
  texts?(): string[];
  /** Also rings `halted`. */
  halts?: boolean;
}

/** An open store. Writes are serializable, and on disk before they resolve. */
export type Store = Database<Transaction>;

/** A store as SQLite or PostgreSQL provides it. */
export interface Database<Writer = Sql> {
  /** True if several hosts use it. */
  shared: boolean;
  /** The name of this host. */
  host: string;
  now(): number;
  /** Runs `body` on one snapshot. */
  read<T>(body: (sql: Sql) => Promise<T>): Promise<T>;
  /** Runs `body` whole or not at all. It may be run again, so it must have no other effect. */
  write<T>(body: (tx: Writer) => Promise<T>, options?: WriteOptions): Promise<T>;
  /** What the database's own integrity check finds wrong. */
  problems(): Promise<string[]>;
  close(): Promise<void>;
}

/** What a store needs from its surroundings. */
export interface StoreOptions {
  host: string;
  now(): number;
  /** Gives up waiting for a busy database. */
  signal: AbortSignal;
}

/** The first row of a query, if any. */
export async function first<Row>(
  sql: Sql,
  statement: string,
  ...params: Param[]
): Promise<Row | undefined> {
  return (await sql.all<Row>(statement, ...params))[0];
}

/** The number that a query selects `AS n`, with 0 for NULL. */
export async function scalar(sql: Sql, statement: string, ...params: Param[]): Promise<number> {
  return Number((await first<{ n: number | null }>(sql, statement, ...params))?.n ?? 0);
}

/** Sets columns of the row with this id. */
export function setColumns(
  sql: Sql,
  table: "agents" | "messages",
  id: number,
  values: Record<string, Param>,
): Promise<number> {
  const columns = Object.keys(values).map((column) => `${column} = ?`).join(", ");
  return sql.run(`UPDATE ${table} SET ${columns} WHERE id = ?`, ...Object.values(values), id);
}

/** A value for a JSON column, with NULL for none. */
export function toJson(value: unknown): string | null {
  return value === null || value === undefined ? null : JSON.stringify(value);
}

/** The value of a JSON column. */
export function fromJson<T>(column: string | null): T | null {
  return column === null ? null : JSON.parse(column);
}
