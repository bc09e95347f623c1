// Counts the words of all the mail that it has ever had, and tells the reporter.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { env } from "node:process";

const counts = new Map(JSON.parse(env.ROUSE_CONTINUATION ?? "[]"));
const messages = readFileSync(0, "utf8").trim().split("\n").map((line) => JSON.parse(line));
for (const { text } of messages) {
  for (const word of text.match(/\S+/g) ?? []) counts.set(word, (counts.get(word) ?? 0) + 1);
}

const total = [...counts.values()].reduce((sum, count) => sum + count, 0);
const summary = `${total} words, ${counts.size} different`;
// With --id, a turn that is run again after a crash sends no second copy.
const id = messages.map(({ id }) => id).join().slice(-256);
execFileSync("rouse", ["send", "../reporter", "--simple", summary, "--id", id]);

console.log(summary);
console.log(JSON.stringify({ type: "continuation", continuation: JSON.stringify([...counts]) }));
