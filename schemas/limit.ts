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
});
export type Limit = z.infer<typeof Limit>;
