/** Whole lines of NDJSON, passed on unparsed: that is quick, and keeps agents' numbers intact. */
export class Ndjson {
  constructor(readonly text: string) {}

  /** The lines, without their ends. */
  lines(): string[] {
    return this.text.split("\n").slice(0, -1);
  }
}

/** Text for a person or a host program, printed as it is. */
export class Plain {
  constructor(readonly text: string) {}
}

/** What a command may yield: an item, or several at once. */
export type Output<Item = unknown> = Item | Item[] | Ndjson | Plain;
