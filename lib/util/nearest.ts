/** The edits that turn one word into the other, with a swap of neighbours as one. */
function distance(a: string, b: string): number {
  let before: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const swapped = a[i] === b[j - 1] && a[i - 1] === b[j] ? before[j - 1]! + 1 : Infinity;
      row.push(Math.min(row[j]! + 1, above[j + 1]! + 1, above[j]! + +(a[i] !== b[j]), swapped));
    }
    [before, above] = [above, row];
  }
  return above.at(-1)!;
}

/** The candidates within `most` edits of a mistyped word, nearest first. Case is free. */
export function nearest(word: string, candidates: string[], most = 2): string[] {
  const typed = word.slice(0, 200).toLowerCase();
  return candidates
    .map((candidate) => ({ candidate, edits: distance(typed, candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= most)
    .sort((a, b) => a.edits - b.edits)
    .map(({ candidate }) => candidate);
}

/** A sentence that offers the nearest candidate, with a space before it; or nothing. */
export function didYouMean(word: string, candidates: string[]): string {
  // Two edits turn any short word into any other.
  const [best] = nearest(word, candidates, Math.min(word.replace(/^-+/, "").length >> 1, 2));
  return best ? ` Did you mean "${best}"?` : "";
}
