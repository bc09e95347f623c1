import { DEFAULT_LIMITS, type LimitName } from "../../../schemas/default_limits.ts";
import type { Limit } from "../../../schemas/limit.ts";
import { readLimits } from "../../store/limits.ts";
import type { Store } from "../../store/store.ts";
import { command } from "../command.ts";

/** The limits in force, as items. */
export async function limitItems(store: Store): Promise<Limit[]> {
  const { limits, used } = await readLimits(store);
  return (Object.keys(DEFAULT_LIMITS) as LimitName[]).map((key) => ({
    type: "Limit",
    key,
    value: limits[key] === Infinity ? null : limits[key],
    default: DEFAULT_LIMITS[key],
    ...(key in used && { used: used[key] }),
  }));
}

export default command({
  summary: "Show the fleet's limits, and how much of them is used.",
  example: "rouse limits",
  fields: {},
  items: ["Limit"],
  async *run(_request, context) {
    yield await limitItems(await context.store());
  },
});
