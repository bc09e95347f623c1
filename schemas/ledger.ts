// Items about the ledger of what only a person may do.
import * as z from "zod/mini";
import { count } from "./parts.ts";

/** The ledger is sound. `head` is the hash of the last of its records. */
export const Ledger = z.strictObject({
  type: z.literal("Ledger"),
  records: count,
  head: z.nullable(z.string()),
});

/** One way in which the ledger differs from what rouse wrote. */
export const LedgerProblem = z.strictObject({
  type: z.literal("LedgerProblem"),
  problem: z.enum(["edited", "removed", "unacknowledged", "missing_head"]),
  line: z.nullable(count),
  message: z.string(),
});
export type LedgerProblem = z.infer<typeof LedgerProblem>;

/** A repair left out `dropped` lines, and kept the damaged file at `backup`. */
export const LedgerRepaired = z.strictObject({
  type: z.literal("LedgerRepaired"),
  dropped: count,
  backup: z.string(),
});
