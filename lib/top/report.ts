// The morning report: all that happened while nobody watched, as plain text.
import type { Message } from "../../schemas/mail.ts";
import type { Overview, Row } from "../agents/overview.ts";
import type { Context } from "../delivery/context.ts";
import { clipLine } from "../pretty/text.ts";
import { listMessages } from "../store/message_items.ts";
import { age } from "../util/amounts.ts";
import { counted, visible } from "../util/text.ts";
import { agentGrid, NO_AGENTS, sentenceOf, summary } from "./table.ts";
import { plain } from "../pretty/text.ts";

const MOST = { messages: 10, lines: 12, characters: 2000 };

/** The start of what an agent wrote, behind a bar so that it cannot pass for the report's own. */
function quote(text: string, isCut: boolean | undefined, more: string): string[] {
  const lines = text.slice(0, MOST.characters).trimEnd().split(/\r?\n/);
  const shown = lines.slice(0, MOST.lines).map((line) => `  | ${visible(line)}`.trimEnd());
  const isWhole = !isCut && text.length <= MOST.characters && lines.length <= MOST.lines;
  return isWhole ? shown : [...shown, `  Cut. "${more}" has it all.`];
}

function outcomeOf({ address, agent: { last_turn: last } }: Row, now: number): string[] {
  if (!last) return [];
  const said = last.outcome === "ok" ? last.result : last.reason;
  const ago = age(now - Date.parse(last.ended_at));
  return [
    visible(`  ${address}, turn ${last.turn}, ${last.outcome}, ${ago} ago`),
    ...said?.trim() ? quote(said, last.truncated, `rouse logs ${address} --last`) : [],
  ];
}

async function unreadMail(context: Context, now: number): Promise<string[]> {
  const scope = { exactly: [context.caller.address] };
  let newest: Message[] = [];
  for await (const page of listMessages(await context.store(), scope, ["pending"])) {
    newest = [...newest, ...page].slice(-MOST.messages);
  }
  return newest.flatMap(({ id, from, sent_at, text }) => [
    visible(`  From ${from}, ${age(now - Date.parse(sent_at))} ago`),
    ...quote(text, false, `rouse queue open ${id}`),
  ]);
}

/** The report. Only its table is cut to `columns`. The caller's mail stays unread. */
export async function report(
  context: Context,
  overview: Overview,
  columns: number,
): Promise<string> {
  const { rows, needs, unread, now } = overview;
  const { titles, lineOf } = agentGrid(overview, columns);
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [title, ...lines] : [];
  const newest = unread > MOST.messages ? `, the newest ${MOST.messages}` : "";
  return [
    [rows.length > 0 ? summary(overview) : NO_AGENTS],
    section("Needs you", needs.map((need) => `! ${sentenceOf(need)}`)),
    section(
      plain(clipLine(titles, columns)),
      rows.map((row) => plain(clipLine(lineOf(row), columns))),
    ),
    section(
      `${counted(unread, "unread message")}${newest} ("rouse inbox" takes your mail)`,
      unread > 0 ? await unreadMail(context, now) : [],
    ),
    section("Last turns", rows.flatMap((row) => outcomeOf(row, now))),
  ].filter((lines) => lines.length > 0).map((lines) => `${lines.join("\n")}\n`).join("\n");
}
