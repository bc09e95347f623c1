import type { Identity } from "../../schemas/identity.ts";
import { hostId } from "../process/host_id.ts";
import { findStateDir } from "../process/state_dir.ts";
import { type Env, variable } from "../util/environment.ts";
import { fingerprint, gatherEvidence } from "./ancestor.ts";
import { type Caller, resolveCaller } from "./caller.ts";

/**
 * All that is known of the caller with this environment and this value of `--as`: the item that
 * `rouse whoami` prints.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 *
 * const { id, parent_id } = await identify({ CODEX_THREAD_ID: "t1", AGENT_ID: "tester" });
 * assertEquals([id, parent_id], ["tester", "t1"]);
 * ```
 */
export async function identify(env: Env, as?: string): Promise<Identity> {
  return await describeCaller(env, await resolveCaller(env, as));
}

/** As {@linkcode identify}, for a caller that is already resolved. */
export async function describeCaller(
  env: Env,
  { address, session, locator }: Caller,
): Promise<Identity> {
  const sessionId = variable(env, "ROUSE_AGENT") ?? variable(env, "CLAUDE_SESSION_ID") ??
    session?.session_id;
  const ambientId = sessionId ?? await fingerprint();
  const explicitId = variable(env, "AGENT_ID");
  const id = explicitId ?? ambientId;
  const explicitParent = variable(env, "AGENT_PARENT_ID");
  const inferredParent = id === ambientId ? null : ambientId;
  return {
    type: "Identity",
    agent_instance_hierarchy: address,
    id,
    source: explicitId ? "explicit" : sessionId ? "session" : "fingerprint",
    parent_id: explicitParent ?? inferredParent,
    parent_source: explicitParent ? "explicit" : inferredParent ? "inferred" : null,
    evidence: gatherEvidence(hostId(findStateDir(env))),
    agent_session: session,
    locator,
  };
}
