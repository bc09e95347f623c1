// Any agent that speaks the Agent Client Protocol, one process a turn.
import { speakAcp } from "./acp_process.ts";
import { modelRunner } from "./conversation.ts";
import { CopilotDialect } from "./copilot_dialect.ts";
import type { Runner } from "./runner.ts";

/** The `acp` runner. */
export const runner: Runner = modelRunner((exchange) =>
  speakAcp(exchange, {
    // Read plainly, its errors would pass for answers.
    dialect: ({ agentInfo }) => agentInfo?.name === "Copilot" ? new CopilotDialect(exchange) : {},
  }), {
  asksForApproval: true,
  permissionsCaveat: ({ permissions }) =>
    permissions === "full"
      ? undefined
      : `The level "${permissions}" binds only what this ACP agent ` +
        "asks about: one that runs its tools unasked is not held back. Set it up to ask, or use a " +
        "runner that enforces the level, such as opencode or copilot.",
});
