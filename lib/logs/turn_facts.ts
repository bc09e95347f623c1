// What a turn's end tells a reader.
import type { TurnEnded } from "../../schemas/stream.ts";

/** A turn's caveats. One of an older release has only the names of the tools that it was refused. */
export function caveatsOf({ caveats, denied_tools = [] }: TurnEnded): string[] {
  return caveats ?? denied_tools.map((tool) => `Refused: ${tool}`);
}

/** A runner with its model, as `--fallback` takes them. Empty if it is not known. */
export function ranByText({ runner, model }: { runner?: string; model?: string | null }): string {
  return [runner, model].filter(Boolean).join(":");
}
