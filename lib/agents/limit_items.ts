import { DEFAULT_LIMITS, type LimitName } from "../../schemas/default_limits.ts";
import { Limit } from "../../schemas/limit.ts";
import type { Context } from "../delivery/context.ts";
import { hasLostOwner } from "../delivery/slot_line.ts";
import { type Limits, readLimits } from "../store/limits.ts";

/** The limits in force, as items. */
export async function limitItems(context: Context): Promise<Limit[]> {
  const store = await context.store();
  const { limits, spent, holders } = await readLimits(store);
  const alive = holders.filter((agent) => !hasLostOwner(context, store, agent));
  const used: Partial<Limits> = {
    running: alive.filter(({ kind }) => kind === "model").length,
    running_commands: alive.filter(({ kind }) => kind === "command").length,
    usd_per_day: spent.usd,
    tokens_per_day: spent.tokens,
  };
  return (Object.keys(DEFAULT_LIMITS) as LimitName[]).map((key) => ({
    type: "Limit",
    key,
    value: limits[key] === Infinity ? null : limits[key],
    default: DEFAULT_LIMITS[key],
    ...(key in used && { used: used[key] }),
  }));
}
