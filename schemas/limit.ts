import * as z from "zod/mini";
import { DEFAULT_LIMITS, type LimitName } from "./default_limits.ts";

/** One of the fleet's limits. A null `value` is no limit. */
export const Limit = z.strictObject({
  type: z.literal("Limit"),
  key: z.enum(Object.keys(DEFAULT_LIMITS) as LimitName[]),
  value: z.nullable(z.number()),
  default: z.nullable(z.number()),
  /** Only for limits that have one figure for the whole fleet. */
  used: z.optional(z.number()),
  /** The agents that do not report what this limit counts, and so spend unseen. */
  uncounted: z.optional(z.array(z.string())),
});
export type Limit = z.infer<typeof Limit>;
