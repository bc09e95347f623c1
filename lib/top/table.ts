// What the live view and the report both show.
import type { Agent } from "../../schemas/agents.ts";
import type { Need, Overview, Row } from "../agents/overview.ts";
import { counted, lastLineOf, visible } from "../util/text.ts";
import { lastSaid } from "./log_tail.ts";
import { age, clip, dollars, type Line, tokens, type Tone, widthOf } from "./text.ts";

/** What stands in place of a table with no rows. */
export const NO_AGENTS = 'There are no agents. "rouse spawn" creates one.';

const TONES: Record<Agent["state"], Tone> = {
  blocked: "bad",
  stalled: "bad",
  running: "good",
  waiting: "warn",
  stopped: "warn",
  idle: "dim",
};
const GAP = "  ";
const LEAST_FOR_LAST_LINE = 20;

interface Column {
  title: string;
  cell(row: Row, now: number): string;
  isNumber?: boolean;
  /** On a narrow screen, the highest goes first. */
  spare?: number;
}

const COLUMNS: Column[] = [
  { title: "AGENT", cell: ({ label }) => visible(label) },
  { title: "RUNNER", cell: ({ agent }) => visible(agent.runner ?? ""), spare: 4 },
  { title: "STATE", cell: ({ agent }) => agent.runner ? agent.state : "mailbox" },
  { title: "MAIL", cell: ({ agent }) => String(agent.pending), isNumber: true },
  { title: "TURNS", cell: ({ agent }) => String(agent.turns), isNumber: true, spare: 3 },
  {
    title: "AGE",
    cell: ({ agent: { turn_started_at: at } }, now) => at ? age(now - Date.parse(at)) : "",
    isNumber: true,
    spare: 1,
  },
  { title: "SPEND", cell: ({ agent }) => spendOf(agent), isNumber: true, spare: 2 },
];

/** Dollars where the vendor reports them, and else tokens. */
function spendOf({ usage }: Agent): string {
  if (!usage) return "";
  if (usage.cost_usd !== undefined) return dollars(usage.cost_usd);
  return `${tokens(usage.input_tokens + usage.output_tokens)} tok`;
}

function lastLine(
  { agent: { waiting, turn_started_at, last_turn: last }, log }: Row,
  now: number,
): string {
  if (waiting) {
    const left = waiting.until ? ` in ${age(Date.parse(waiting.until) - now)}` : "";
    return visible(`(${waiting.reason.replace("_", " ")}${left}) ${lastLineOf(waiting.detail)}`);
  }
  if (turn_started_at || !last) return lastSaid(log);
  if (last.outcome !== "ok") return visible(`(${last.outcome}) ${lastLineOf(last.reason)}`);
  // The store has only the start of a long result.
  return (last.truncated && lastSaid(log)) || lastLineOf(last.result) || lastSaid(log);
}

/** The titles, and a function that sets one row under them, for a screen so many cells wide. */
export function table(
  { rows, now }: Overview,
  cells: number,
): { titles: Line; lineOf(row: Row): Line } {
  let columns = COLUMNS.map((column) => {
    const widest = rows.reduce((most, row) => Math.max(most, widthOf(column.cell(row, now))), 0);
    const width = Math.max(Math.min(widest, Math.floor(cells * 0.4)), column.title.length);
    return { ...column, width };
  });
  const left = (): number => columns.reduce((rest, { width }) => rest - width - GAP.length, cells);
  for (let spare = 4; spare > 0 && left() < LEAST_FOR_LAST_LINE; spare--) {
    columns = columns.filter((column) => column.spare !== spare);
  }
  const set = (text: string, { width, isNumber }: typeof columns[number]): string => {
    const shown = clip(text, width);
    const padding = " ".repeat(width - widthOf(shown));
    return (isNumber ? padding + shown : shown + padding) + GAP;
  };
  return {
    titles: [[`${columns.map((column) => set(column.title, column)).join("")}LAST LINE`, "bold"]],
    lineOf: (row) => [
      ...columns.map((column): Line[number] => [
        set(column.cell(row, now), column),
        column.title === "STATE" ? TONES[row.agent.state] : "plain",
      ]),
      [clip(lastLine(row, now), left())],
    ],
  };
}

/** The agents by state, and the last day's spend against its limits. */
export function summary({ rows, limits }: Overview): string {
  const agents = rows.map(({ agent }) => agent).filter(({ runner }) => runner);
  const states = Object.keys(TONES).flatMap((state) => {
    const { length } = agents.filter((agent) => agent.state === state);
    return length > 0 ? `${length} ${state}` : [];
  });
  const spent = limits.flatMap(({ key, used = 0, value }) => {
    if (!key.endsWith("_per_day") || (used === 0 && value === null)) return [];
    const amounts = [used, ...value === null ? [] : [value]];
    return key === "usd_per_day"
      ? amounts.map(dollars).join(" of ")
      : `${amounts.map(tokens).join(" of ")} tokens`;
  });
  return `${counted(agents.length, "agent")}${states.length > 0 ? `: ${states.join(", ")}` : ""}.` +
    (spent.length > 0 ? ` In 24h: ${spent.join(", ")}.` : "");
}

/** A need as a sentence. */
export function sentenceOf({ address, text }: Need): string {
  return visible(`${address} ${text}`.trimEnd());
}
