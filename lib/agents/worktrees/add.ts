// Making an agent's worktree, in such a way that a failed spawn leaves nothing.
import { basename, dirname, join, resolve } from "@std/path";
import type { Definition } from "../../../schemas/definition.ts";
import { badInput, RouseError } from "../../../schemas/error.ts";
import type { Context } from "../../delivery/context.ts";
import { Git, runToEnd } from "../../process/git.ts";
import type { Lock } from "../../process/lock.ts";
import { isDirectory } from "../../process/programs.ts";
import type { Env } from "../../util/environment.ts";
import { removeTree } from "../../util/files.ts";
import { sha256 } from "../../util/sha256.ts";
import { commitOf, requireBranchName, requireFree, startOf, warnIfBehind } from "./branch.ts";
import { checkOut } from "./check_out.ts";
import { worktreeLock, worktreesDirectory } from "./places.ts";
import { workersSetup } from "./workers_setup.ts";

/** What a worktree is to be made from. */
export interface WorktreeOptions {
  /** A directory in the repository. */
  origin: string;
  branch: string;
  base?: string | null;
  setup?: string | null;
}

/** Makes spawns of one address take turns, so that the second finds the agent and not its branch. */
export async function lockAddress(context: Context, address: string): Promise<Lock> {
  return worktreeLock(context, (await sha256(address)).slice(0, 16), context.ending);
}

/**
 * Makes a worktree of the repository at `origin`, and sets it up. Disposing of `undo` takes it away
 * again, with its branch if that is new.
 */
export async function addWorktree(
  context: Context,
  { origin, branch, base, setup }: WorktreeOptions,
  undo: AsyncDisposableStack,
): Promise<Pick<Definition, "cwd" | "worktree">> {
  context.trapSignals?.();
  const forWorkers = setup ? undefined : await workersSetup(context);
  const git = new Git(context.env, origin, context.ending);
  const git_dir = await commonDirectory(git);
  await requireOwnRepository(git, git_dir);
  await requireBranchName(git, branch);
  const baseCommit = base ? await commitOf(git, base) : null;
  const path = await register(context, git, { gitDir: git_dir, branch, baseCommit }, undo);
  await checkOut(context, git, path);
  await warnIfBehind(context, git, branch, base ?? "HEAD");
  const sameLevel = resolve(path, await git.output("rev-parse", "--show-prefix"));
  const cwd = isDirectory(sameLevel) ? sameLevel : path;
  const env = { ...context.env, ROUSE_ORIGIN: origin };
  if (setup) await setUp(context, "--setup", setup, { cwd, env });
  // It runs files that an agent may have written, so it never passes for a person.
  if (forWorkers) {
    await setUp(context, "--setup-workers", forWorkers, {
      cwd,
      env: { ...env, AI_AGENT: "rouse" },
    });
  }
  return { cwd, worktree: { git_dir, path, branch } };
}

async function commonDirectory(git: Git): Promise<string> {
  const { code, stdout, complaint } = await git.run("rev-parse", "--git-common-dir");
  if (code === 0) return Deno.realPathSync(resolve(Deno.realPathSync(git.cwd), stdout));
  throw badInput(
    "not_a_repository",
    `Cannot make a worktree from ${git.cwd}. Run this in a git repository, or give one with ` +
      `--cwd. Git says: ${complaint}`,
  );
}

/** An agent that can commit can tie its worktree to a repository whose filters a checkout would run. */
async function requireOwnRepository(git: Git, common: string): Promise<void> {
  const own = Deno.realPathSync(await git.directory());
  if (own === common || dirname(own) === join(common, "worktrees")) return;
  throw badInput(
    "not_a_repository",
    `Cannot make a worktree from ${git.cwd}: ${own}/commondir leads to another repository, ` +
      `${common}. Mend that file, or give another --cwd.`,
  );
}

/** Adds the worktree, with no files in it yet. Returns its path. */
async function register(
  context: Context,
  git: Git,
  { gitDir, branch, baseCommit }: { gitDir: string; branch: string; baseCommit: string | null },
  undo: AsyncDisposableStack,
): Promise<string> {
  // Git reads all of a repository's worktrees when it adds one, and trips over a half-made one.
  using _lock = await worktreeLock(context, "git", context.ending);
  const ref = `refs/heads/${branch}`;
  const exists = await git.commit(ref) !== null;
  const start = exists ? null : baseCommit ?? await startOf(git, branch);
  if (exists) await requireFree(git, branch);

  const repository = basename(basename(gitDir) === ".git" ? dirname(gitDir) : gitDir);
  const name = `${repository}-${branch}`.replace(/^\.|[^\w.-]+/g, "-").slice(0, 80);
  const directory = Deno.realPathSync(worktreesDirectory(context));
  const path = join(directory, `${name}-${crypto.randomUUID().slice(0, 8)}`);
  undo.defer(async () => {
    using _lock = await worktreeLock(context, "git");
    const unabortable = new Git(context.env, gitDir);
    removeTree(path);
    await unabortable.run("worktree", "remove", "--force", "--force", path);
    if (!exists) await unabortable.run("branch", "-D", branch);
  });
  // Git is left to finish: killed, it would leave its own lock files in the repository.
  const target = start ? ["-b", branch, path, start] : [path, branch];
  await new Git(context.env, git.cwd).output("worktree", "add", "-q", "--no-checkout", ...target);
  return path;
}

async function setUp(
  context: Context,
  flag: string,
  setup: string,
  where: { cwd: string; env: Env },
): Promise<void> {
  const { code, complaint } = await runToEnd(["/bin/sh", "-c", `exec >&2\n${setup}`], {
    ...where,
    signal: context.ending,
  });
  if (code === 0) return;
  throw new RouseError(
    "setup_failed",
    `The ${flag} command exited with status ${code}, so there is no agent and no worktree. ` +
      `Mend it and spawn again.${complaint && ` Its output ended with: ${complaint}`}`,
  );
}
