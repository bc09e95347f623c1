// Codex's default models call tools from a script. One that takes long yields to the model, which
// may never come back for the rest. Codex does not tell the server when that has happened.

/** A script yields after 30 s unless it says otherwise, and its tool's own example says 10 s. */
export const SCRIPT_MS = 10_000;

/** The scripts that have called one server. */
export class CodexScripts {
  readonly #firstCalls = new Map<unknown, number>();

  /** From when on the script that makes this call may have yielded. Undefined if none makes it. */
  yieldTime({ callId, itemId = callId }: Record<string, unknown> = {}): number | undefined {
    if (!String(callId).startsWith("exec-")) return undefined;
    if (!this.#firstCalls.has(itemId)) this.#firstCalls.set(itemId, performance.now());
    return this.#firstCalls.get(itemId)! + SCRIPT_MS;
  }
}
