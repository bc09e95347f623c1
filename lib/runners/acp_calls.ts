// The tool calls of an ACP agent in one turn: which run, which were refused, and which never asked.
import { choosePermission, WRITING } from "./acp_permissions.ts";
import { describeCall } from "./caveats.ts";
import type { Exchange } from "./exchange.ts";
import type * as acp from "@agentclientprotocol/sdk";

function nameOf({ name, title, kind, toolCallId, rawInput }: acp.ToolCallUpdate): string {
  // A title may be the model's own description of the call, which names no tool.
  return name ?? (title === Object(rawInput).description ? kind : title) ?? toolCallId;
}

/** Not every agent gives its input, and then a path is the next best. */
function inputOf({ rawInput, locations }: acp.ToolCallUpdate): object {
  return { path: locations?.[0]?.path, ...Object(rawInput) };
}

/** Follows the calls, and tells the exchange. */
export class ToolCalls {
  /** True once there was a call. */
  any = false;
  /** True from a refusal until the model does something else. */
  endsInRefusal = false;
  readonly #open = new Map<string, acp.ToolCallUpdate>();

  constructor(private exchange: Exchange) {}

  /** Takes in news of a call. */
  update(update: acp.ToolCallUpdate): void {
    const { tools, turn: { definition, agent } } = this.exchange;
    const call = this.#merge(update);
    if (call.status !== "completed" && call.status !== "failed") {
      return void tools.add(call.toolCallId);
    }
    for (const open of [tools, this.#open]) open.delete(call.toolCallId);
    // At this level no write is ever allowed, so one that was done had no leave.
    const wrote = call.status === "completed" && WRITING.includes(call.kind ?? "");
    if (!wrote || definition.permissions !== "read-only") return;
    const reason =
      `It is read-only, but wrote without permission (${
        describeCall(nameOf(call), inputOf(call))
      }). ` +
      `Set its program up to ask, or raise its --permissions. Then run "rouse resume ${agent}".`;
    this.exchange.conclude({ outcome: "blocked", reason }, 0);
  }

  /** The answer to a request for permission, if any fits. */
  decide({ toolCall, options }: acp.RequestPermissionRequest): acp.PermissionOption | undefined {
    const call = this.#merge(toolCall);
    const option = choosePermission(this.exchange.turn.definition, call, options);
    if (option?.kind.startsWith("allow")) return option;
    this.exchange.refuse(nameOf(call), inputOf(call));
    this.endsInRefusal = true;
    return option;
  }

  /** A message about a tool call need hold only what changed. */
  #merge(update: acp.ToolCallUpdate): acp.ToolCallUpdate {
    this.any = true;
    const changes = Object.entries(update).filter(([, value]) => (value ?? null) !== null);
    const call = { ...this.#open.get(update.toolCallId), ...Object.fromEntries(changes) };
    this.#open.set(update.toolCallId, call as acp.ToolCallUpdate);
    return call as acp.ToolCallUpdate;
  }
}
