// Finding the claims that a path overlaps, without comparing it with each of them.
import { overlaps, type PathPattern, stemOf } from "./path_pattern.ts";

/** A fixed list of patterns. */
export class PatternIndex<T extends PathPattern> {
  /** Positions in the list. */
  readonly #byStem: Map<string, number[]>;
  readonly #stems: string[];
  readonly #stemLengths: number[];

  constructor(private readonly all: T[]) {
    this.#byStem = Map.groupBy(all.keys(), (position) => stemOf(all[position]!));
    this.#stems = [...this.#byStem.keys()].sort();
    this.#stemLengths = [...new Set(this.#stems.map(({ length }) => length))];
  }

  /** Those that overlap `pattern`, in their order. */
  overlapping(pattern: PathPattern): T[] {
    const stem = stemOf(pattern);
    const related = this.#stemLengths.filter((n) => n < stem.length).map((n) => stem.slice(0, n));
    for (let at = this.#firstFrom(stem); this.#stems[at]?.startsWith(stem); at++) {
      related.push(this.#stems[at]!);
    }
    return related.flatMap((it) => this.#byStem.get(it) ?? []).sort((a, b) => a - b)
      .map((position) => this.all[position]!).filter((it) => overlaps(it, pattern));
  }

  #firstFrom(stem: string): number {
    let [low, high] = [0, this.#stems.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#stems[middle]! < stem) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
