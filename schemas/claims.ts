// Items about claims on paths.
import * as z from "zod/mini";
import { evidence } from "./identity.ts";
import { hierarchy, time } from "./parts.ts";

const fields = {
  /** An absolute path or glob. */
  path: z.string(),
  /** The holder's address, and below, its id as `whoami` shows it. */
  agent_instance_hierarchy: hierarchy,
  holder_id: z.string(),
  acquired_at: time,
  /** The process that the claim ends with; null if it lasts as long as an agent. */
  evidence: z.nullable(evidence),
};

/** A claim in force. */
export const Claim = z.strictObject({ type: z.literal("Claim"), ...fields });
export type Claim = z.infer<typeof Claim>;

/** A claim that was just released or broken. */
export const ClaimReleased = z.strictObject({ type: z.literal("ClaimReleased"), ...fields });
