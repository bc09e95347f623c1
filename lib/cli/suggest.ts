// What was meant by a word that is no command.
import type { Table } from "../requests/command.ts";

/** Other programs' words, with the last words of our commands that they may stand for. */
const SYNONYMS: [theirs: string, ours: string][] = [
  ["rm del delete destroy", "remove delete release"],
  ["status ps", "list top"],
  ["show get view cat", "open logs list"],
  ["ls", "list"],
  ["log tail", "logs"],
  ["kill pause cancel", "stop delete"],
  ["new create add", "spawn"],
  ["start run", "spawn deliver resume"],
  ["summary", "report"],
];

/**
 * The commands that a word names in another group or by another name. Those in `group` win, and at
 * the top, where all are, the first that has each name does.
 */
export function meantBy(table: Table, group: string, word: string): string[] {
  const synonyms = SYNONYMS.find(([theirs]) => theirs.split(" ").includes(word))?.[1].split(" ");
  const named = (prefix: string): string[] =>
    [...new Set([...synonyms ?? [], word])].flatMap((name) =>
      Object.keys(table).find((path) =>
        path.startsWith(prefix) && path.split("/").at(-1) === name
      ) ??
        []
    );
  const near = named(group);
  return (near.length > 0 ? near : named("")).slice(0, 2);
}
