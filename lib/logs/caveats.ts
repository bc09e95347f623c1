import type { TurnEnded } from "../../schemas/stream.ts";

/** A turn's caveats. One of an older release has only the names of the tools that it was refused. */
export function caveatsOf({ caveats, denied_tools = [] }: TurnEnded): string[] {
  return caveats ?? denied_tools.map((tool) => `Refused: ${tool}`);
}
