// Long texts go to the server before the write lock is taken, into a temporary table. A statement
// under the lock then only names them, so a slow link keeps no other host waiting.
import type { Param } from "../store.ts";
import type { Bind, Link } from "./link.ts";

/** An upload is answered after so many characters, since a long one would look like silence. */
const PIECE = 1 << 15;
/** A shorter text costs no more to send than to name. */
const WORTH_NAMING = 256;

function piecesOf(text: string): string[] {
  const pieces: string[] = [];
  for (let at = 0; at < text.length; at += pieces.at(-1)!.length) {
    pieces.push(text.slice(at, at + PIECE + (text.codePointAt(at + PIECE - 1)! > 0xffff ? 1 : 0)));
  }
  return pieces;
}

/** The uploaded texts of one transaction. */
export class Bulk {
  readonly #texts: Map<string, { id: number; pieces: string[] }>;

  private constructor(private readonly link: Link, texts: string[]) {
    this.#texts = new Map(texts.map((text, id) => [text, { id, pieces: piecesOf(text) }]));
  }

  /** Uploads the texts. Null if they are too few to matter, or this user may make no table. */
  static async upload(link: Link, all: string[]): Promise<Bulk | null> {
    const texts = all.filter(({ length }) => length >= WORTH_NAMING);
    if (texts.reduce((sum, { length }) => sum + length, 0) < PIECE) return null;
    const right = "SELECT 1 WHERE has_database_privilege(current_database(), 'TEMPORARY')";
    if ((await link.script(right)).length === 0) return null;
    await link.script(`DROP TABLE IF EXISTS pg_temp.bulk;
      CREATE TEMPORARY TABLE bulk (id INTEGER, n INTEGER, piece TEXT, PRIMARY KEY (id, n))`);
    const bulk = new Bulk(link, texts);
    const rows: Param[] = [];
    let size = 0;
    const flush = (): Promise<unknown> => {
      const insert = `INSERT INTO pg_temp.bulk VALUES ${Array(rows.length / 3).fill("(?, ?, ?)")}`;
      size = 0;
      return link.statement(insert, rows.splice(0), (value, bind) => bind(value));
    };
    for (const { id, pieces } of bulk.#texts.values()) {
      for (const [n, piece] of pieces.entries()) {
        rows.push(id, n, piece);
        if ((size += piece.length) >= PIECE) await flush();
      }
    }
    if (rows.length > 0) await flush();
    return bulk;
  }

  /** As the link's own, but what was uploaded is not sent again. */
  statement(text: string, params: Param[]): ReturnType<Link["statement"]> {
    const isLong = (param: Param): param is string =>
      typeof param === "string" && param.length >= WORTH_NAMING;
    if (!params.some(isLong)) return this.link.statement(text, params);
    const express = (param: Param, bind: Bind): string =>
      isLong(param) ? this.#express(param, bind) : bind(param);
    return this.link.statement(text, params, express);
  }

  /** SQL for a value that may be an uploaded text, or hold the beginning of one. */
  #express(value: string, bind: Bind): string {
    const joined = (id: number, count: number): string =>
      `(SELECT string_agg(piece, '' ORDER BY n) FROM pg_temp.bulk WHERE id = ${id} AND n < ${count})`;
    const same = this.#texts.get(value);
    if (same) return joined(same.id, same.pieces.length);
    for (const { id, pieces } of value.length > PIECE ? this.#texts.values() : []) {
      const start = value.indexOf(pieces[0]!);
      if (start < 0) continue;
      let end = start, count = 0;
      while (count < pieces.length && value.startsWith(pieces[count]!, end)) {
        end += pieces[count++]!.length;
      }
      return `(${bind(value.slice(0, start))} || ${joined(id, count)} || ${
        bind(value.slice(end))
      })`;
    }
    return bind(value);
  }

  /** Frees the server's copy, after the commit. */
  async drop(): Promise<void> {
    await this.link.script("DROP TABLE pg_temp.bulk").catch(() => {});
  }
}
