import * as z from "zod/mini";
import { count } from "./parts.ts";

/** How much a prune took away. */
export const Pruned = z.strictObject({
  type: z.literal("Pruned"),
  messages: count,
  log_files: count,
  run_directories: count,
});
/** How much a prune took away. */
export type Pruned = z.infer<typeof Pruned>;
