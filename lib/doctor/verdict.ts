import type { Check } from "../../schemas/doctor.ts";

/** One thing that a check found wrong. */
export type Problem = { message: string; mend: string | null; agent?: string };

/** An item for each problem, or a single one that says `fine`. */
export function verdict(check: Check["check"], fine: string, problems: Problem[] = []): Check[] {
  if (problems.length === 0) return [{ type: "Check", check, ok: true, message: fine, mend: null }];
  return problems.map(({ agent, ...problem }) => ({
    type: "Check",
    check,
    ok: false,
    ...problem,
    ...(agent && { agent_instance_hierarchy: agent }),
  }));
}
