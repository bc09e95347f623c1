// A pane's `ROUSE_TURN` means whichever turn is open, but the pane also does a person's work.
import { dirname, join } from "@std/path";
import { type Env, variable } from "../../util/environment.ts";
import { ifPresent } from "../../util/files.ts";

interface Reader {
  address: string;
  turn: string | null;
}

/**
 * The caller as one who takes mail. A pane is in its turn only from the paste to the sentinel:
 * what it took before or after would be settled by an answer that is not about it.
 */
export function readerOf({ caller, env }: { caller: Reader; env: Env }): Reader {
  const sentinel = variable(env, "ROUSE_SENTINEL");
  if (!sentinel) return caller;
  const exists = (path: string): boolean => ifPresent(() => Deno.statSync(path)) !== undefined;
  const inTurn = exists(join(dirname(sentinel), "token")) && !exists(sentinel);
  return inTurn ? caller : { address: caller.address, turn: null };
}
