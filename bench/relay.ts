// An agent that prints a great deal.
import { checkCount, count, type Group, interleave, notRun, times } from "./measure.ts";
import { peer } from "./peers.ts";
import { ROUSE, Sandbox } from "./sandbox.ts";

const EVENT = '{"type":"delta","index":&,"delta":{"kind":"text","text":"a few words of output"}}';
const PART = "a few words of output";

/** Relaying 500,000 JSON lines, with and without `--jq .`, against `jq -c .` on the same lines. */
export const relay: Group = async function* (size) {
  const lines = size(500_000, 50_000);
  const work = `Relaying ${count(lines)} agent lines`;
  const jq = await peer("jq");
  if (jq instanceof Error) return yield notRun(work, jq);
  await using files = new Sandbox();
  const file = files.path("lines.ndjson");
  await files.shell('seq "$1" | sed "s/.*/$2/" >"$3"', String(lines), EVENT, file);

  const pass = async (box: Sandbox, command: string[]): Promise<number> => {
    const passed = await box.toFile(command, PART);
    checkCount("lines that arrived", passed.lines, lines);
    return passed.ms;
  };
  const stream = async (...flags: string[]): Promise<number> => {
    await using box = new Sandbox();
    await box.rouse("spawn", "a0", "--", "cat", file);
    await box.rouse("enqueue", "a0", "go");
    return await pass(box, [ROUSE, "deliver", "--stream", ...flags]);
  };
  const ms = await interleave(size(3, 1), {
    jq: () => pass(files, [jq, "-c", ".", file]),
    plain: () => stream(),
    filtered: () => stream("--jq", "."),
  }, 0);
  yield times(work, ms.plain, "jq", ms.jq, 0.8);
  yield times(`${work} with \`--jq .\``, ms.filtered, "jq", ms.jq);
};
