// HTML in which whatever is put stays text, unless it is itself made here.
import { visibleLines } from "../util/text.ts";

/** Markup that is safe. */
export class Html {
  constructor(readonly text: string) {}
}

/** What may be put into markup. Nothing comes of a false or absent value. */
export type Content = Html | string | number | false | null | undefined | Content[];

function textOf(content: Content): string {
  if (content instanceof Html) return content.text;
  if (Array.isArray(content)) return content.map(textOf).join("");
  if (typeof content !== "string") return content || content === 0 ? String(content) : "";
  return visibleLines(content)
    .replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}

/** The tag for templates of markup. Their own indentation is left out. */
export function markup(parts: TemplateStringsArray, ...contents: Content[]): Html {
  return new Html(
    parts.map((part, i) => part.replace(/\n\s*/g, "\n") + textOf(contents[i])).join(""),
  );
}
