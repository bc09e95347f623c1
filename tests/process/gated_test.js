import { assert } from "@std/assert";
import { startGated } from "../../lib/process/gated.ts";
import { after } from "../../lib/util/time.ts";
import { PATH } from "../support/fleet.js";

Deno.test("a program that keeps its pipe full does not starve the event loop", async () => {
  const child = await startGated(["yes"], { cwd: "/", env: { PATH } }, () => {});
  let chunks = 0;
  let firedAt;
  for await (const _ of child.stdout) {
    // The handling of many short lines.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    if (++chunks === 3) after(0, () => firedAt = chunks);
    if (firedAt) break;
  }
  await Promise.all([child.quit(), child.stdin.close(), Array.fromAsync(child.stderr)]);
  assert(firedAt < 15, `The timer waited for ${firedAt} chunks.`);
});
