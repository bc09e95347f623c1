// Any value at all, for items that have no rendering of their own and for what jq makes.
import { when } from "../util/amounts.ts";
import { oneLine } from "../util/text.ts";
import { table } from "./grid.ts";
import { indented, type Line, type Page } from "./text.ts";

type Fields = Record<string, unknown>;

const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/;
const DEEPEST = 6;

const isFields = (value: unknown): value is Fields => typeof value === "object" && value !== null;
const nameOf = (key: string): string =>
  key === "agent_instance_hierarchy" ? "agent" : oneLine(key).replaceAll("_", " ");

function scalar(value: unknown, now: number): string {
  if (typeof value === "string") {
    return TIME.test(value) && Date.parse(value) ? when(value, now) : value;
  }
  return value === null || value === undefined ? "" : JSON.stringify(value);
}

function fieldLines(fields: Fields, page: Page, indent: string): Line[] {
  const entries = Object.entries(fields)
    .filter(([, value]) => isFields(value) ? Object.keys(value).length > 0 : value !== null)
    .map(([key, value]) => [Array.isArray(fields) ? "-" : nameOf(key), value] as const);
  const width = Math.min(entries.reduce((most, [name]) => Math.max(most, name.length), 0), 24);
  return entries.flatMap(([name, value]): Line[] => {
    if (isFields(value) && indent.length < DEEPEST * 2) {
      return [[[indent + name, "dim"]], ...fieldLines(value, page, `${indent}  `)];
    }
    const margin = `${indent}${name.padEnd(width)}  `;
    const hanging = " ".repeat(margin.length);
    return indented(scalar(value, page.now), page.cells, [margin, "dim"], { hanging });
  });
}

/** A value in full: an item under its type, with a line for each field. */
export function valueLines(value: unknown, page: Page): Line[] {
  if (!isFields(value)) return indented(scalar(value, page.now), Infinity, [""]);
  if (typeof value.type !== "string") return fieldLines(value, page, "");
  const { type, ...fields } = value;
  const title = oneLine(type).replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return [[[title, "bold"]], ...fieldLines(fields, page, "  ")];
}

/** Items of one type as a table, with the longest field last. */
export function valueTable(items: Fields[], { columns, now }: Page): Line[] {
  const cell = (key: string) => (item: Fields): string => oneLine(scalar(item[key], now));
  const length = (key: string): number => items.reduce((sum, it) => sum + cell(key)(it).length, 0);
  const keys = [...new Set(items.flatMap(Object.keys))].filter((key) => key !== "type");
  const longest = keys.toSorted((a, b) => length(b) - length(a)).slice(0, 1);
  const all = [...keys.filter((key) => key !== longest[0]), ...longest].map((key, i) => ({
    title: nameOf(key).toUpperCase(),
    cell: cell(key),
    isOptional: true,
    spare: i,
  }));
  return all.length > 0 ? table(all, items, columns) : [];
}
