import type { Command } from "../requests/command.ts";

/** Every command by its path. Only the one that runs is loaded. */
export const COMMANDS = {
  "agents/queue/deliver": () => import("./agents/queue/deliver.ts"),
  "agents/spawn": () => import("./agents/spawn.ts"),
  "agents/message": () => import("./agents/message.ts"),
  "agents/enqueue": () => import("./agents/enqueue.ts"),
  "agents/wait": () => import("./agents/wait.ts"),
  "agents/list": () => import("./agents/list.ts"),
  "agents/logs": () => import("./agents/logs.ts"),
  "agents/update": () => import("./agents/update.ts"),
  "agents/stop": () => import("./agents/stop.ts"),
  "agents/resume": () => import("./agents/resume.ts"),
  "agents/remove": () => import("./agents/remove.ts"),
  "agents/queue/read": () => import("./agents/queue/read.ts"),
  "agents/queue/list": () => import("./agents/queue/list.ts"),
  "agents/queue/open": () => import("./agents/queue/open.ts"),
  "agents/queue/delete": () => import("./agents/queue/delete.ts"),
  "agents/queue/retry": () => import("./agents/queue/retry.ts"),
  "agents/attach": () => import("./agents/attach.ts"),
  "whoami": () => import("./whoami.ts"),
  "claims/acquire": () => import("./claims/acquire.ts"),
  "claims/release": () => import("./claims/release.ts"),
  "claims/list": () => import("./claims/list.ts"),
  "verify-ledger": () => import("./verify_ledger.ts"),
  "limits": () => import("./limits/show.ts"),
  "limits/set": () => import("./limits/set.ts"),
  "doctor": () => import("./doctor.ts"),
  "prune": () => import("./prune.ts"),
  "store/copy": () => import("./store/copy.ts"),
  "install": () => import("./install.ts"),
  "hook": () => import("./hook.ts"),
  // These are front ends to the other commands, so they live above them.
  "top": () => import("../top/command.ts"),
  "mcp": () => import("../mcp/command.ts"),
  "completions": () => import("../cli/completions.ts"),
};

/** The path of a command, as in a request's `path_type`. */
export type Path = keyof typeof COMMANDS;

/** One word for a command. */
export const SHORT_NAMES: Record<string, Path> = {
  deliver: "agents/queue/deliver",
  send: "agents/message",
  inbox: "agents/queue/read",
  ls: "agents/list",
};

/** Whether the value is the path of a command. */
export function isPath(path: unknown): path is Path {
  return typeof path === "string" && Object.hasOwn(COMMANDS, path);
}

/** Loads a command's declaration. */
export async function loadCommand(path: Path): Promise<Command> {
  return (await COMMANDS[path]()).default as unknown as Command;
}

/** Loads every command, in the order of the table. */
export function loadCommands(): Promise<[Path, Command][]> {
  const paths = Object.keys(COMMANDS) as Path[];
  return Promise.all(
    paths.map(async (path): Promise<[Path, Command]> => [path, await loadCommand(path)]),
  );
}
