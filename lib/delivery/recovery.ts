// Cleaning up after an owner that died in mid-turn.
import { RouseError } from "../../schemas/error.ts";
import type { TurnEnded } from "../../schemas/stream.ts";
import { endTurnProcesses } from "../process/ending.ts";
import {
  isFromOutside,
  readPidFiles,
  removePidFile,
  type StoredPidFile,
} from "../process/pid_files.ts";
import type { ProcessTable } from "../process/table.ts";
import type { AgentRecord } from "../store/agents.ts";
import { endTurn } from "../store/end_turn.ts";
import { retryTransient } from "../store/transient.ts";
import type { Context } from "./context.ts";
import { hasOwner } from "./wake.ts";

async function pidFilesOf(home: string, address: string, id: string): Promise<StoredPidFile[]> {
  return (await readPidFiles(home, address))
    .flatMap((file) => "marker" in file && file.marker.turn_id === id ? file : []);
}

function outOfSight(address: string): RouseError {
  return new RouseError(
    "turn_out_of_sight",
    `Cannot take over ${address}: its turn began outside this sandbox or container, and may ` +
      "still be running there. Its mail is kept. Run this command outside.",
    { agent: address },
  );
}

/** An error if the agent's owner is dead, and its turn cannot be seen from here to be ended. */
export async function checkTurnVisible(
  context: Context,
  agent: AgentRecord,
): Promise<RouseError | null> {
  if (!agent.turnId || hasOwner(context, agent)) return null;
  // If the markers cannot be read now, recovery itself will refuse.
  const files = await pidFilesOf(context.home(), agent.address, agent.turnId).catch(() => []);
  return files.some(({ marker }) => isFromOutside(marker)) ? outOfSight(agent.address) : null;
}

/** Ends the processes of a turn that this process did not start. Returns its markers. */
export async function endProcessesOf(
  home: string,
  address: string,
  id: string,
  table?: ProcessTable,
): Promise<StoredPidFile[]> {
  const files = await pidFilesOf(home, address, id);
  if (files.some(({ marker }) => isFromOutside(marker))) throw outOfSight(address);
  await endTurnProcesses({ home, id, table, markers: files.map((file) => file.marker) });
  return files;
}

/** Returns the mail of a dead owner's turn to `pending`. Null if that turn is no longer open. */
export async function abandonTurn(context: Context, turnId: string): Promise<TurnEnded | null> {
  const store = await context.store();
  const ended = { outcome: "interrupted", result: null, reason: "Its owner died." } as const;
  return (await retryTransient(context.ending, () => endTurn(store, turnId, { ended })))?.ended ??
    null;
}

/** For the winner of a lock who finds an open turn: ends its processes, and only then the turn. */
export async function recover(context: Context, agent: AgentRecord): Promise<TurnEnded | null> {
  const files = await endProcessesOf(context.home(), agent.address, agent.turnId!);
  const ended = await abandonTurn(context, agent.turnId!);
  for (const { path } of files) removePidFile(path);
  return ended;
}
