// Items about messages.
import * as z from "zod/mini";
import { caveats, count, hierarchy, time } from "./parts.ts";

/** The message is on disk. */
export const Queued = z.strictObject({
  type: z.literal("Queued"),
  id: z.string(),
  agent_instance_hierarchy: hierarchy,
});
export type Queued = z.infer<typeof Queued>;

/** One message. `agent_instance_hierarchy` is its recipient. */
export const Message = z.strictObject({
  type: z.literal("Message"),
  id: z.string(),
  from: hierarchy,
  agent_instance_hierarchy: hierarchy,
  text: z.string(),
  sent_at: time,
  attempt: count,
  verified: z.boolean(),
  locator: z.nullable(z.string()),
  state: z.enum(["pending", "in_turn", "done", "dead", "withdrawn"]),
  key: z.optional(z.string()),
  /** On a notice: the id that it reports on, and what became of that message. */
  about: z.optional(z.string()),
  outcome: z.optional(z.enum(["done", "dead", "blocked", "held", "removed", "waiting"])),
  /** Why it is dead or withdrawn, or why its last turn did not settle it. */
  reason: z.optional(z.string()),
  answer: z.optional(z.nullable(z.string())),
  /** Those of its answer; on a notice, those of the answer that it reports. */
  caveats,
  /** The message whose turn sent this one, or that this one is about. */
  caused_by: z.optional(z.string()),
});
/** @internal */
export type Message = z.infer<typeof Message>;

/** The result of the turn that held a message. */
export const Answer = z.strictObject({
  type: z.literal("Answer"),
  id: z.string(),
  agent_instance_hierarchy: hierarchy,
  text: z.nullable(z.string()),
  truncated: z.optional(z.literal(true)),
  caveats,
});
export type Answer = z.infer<typeof Answer>;
