// Making an agent's worktree, in such a way that a failed spawn leaves nothing.
import { basename, dirname, join, resolve } from "@std/path";
import type { Definition } from "../../../schemas/definition.ts";
import { badInput, RouseError } from "../../../schemas/error.ts";
import type { Context } from "../../delivery/context.ts";
import { sha256 } from "../../util/sha256.ts";
import { removeTree } from "../../util/files.ts";
import type { Lock } from "../../process/lock.ts";
import { isDirectory } from "../../process/programs.ts";
import { Git, runToEnd, worktreeLock, worktreesDirectory } from "./git.ts";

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
  { origin, branch, setup }: { origin: string; branch: string; setup?: string | null },
  undo: AsyncDisposableStack,
): Promise<Pick<Definition, "cwd" | "worktree">> {
  context.trapSignals?.();
  const git = new Git(context.env, origin, context.ending);
  const git_dir = await commonDirectory(git);
  const path = await checkOut(context, git, git_dir, branch, undo);
  const sameLevel = resolve(path, await git.output("rev-parse", "--show-prefix"));
  const cwd = isDirectory(sameLevel) ? sameLevel : path;
  if (setup) await setUp(context, setup, cwd, origin);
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

async function checkOut(
  context: Context,
  git: Git,
  gitDir: string,
  branch: string,
  undo: AsyncDisposableStack,
): Promise<string> {
  // Git expands a name such as "@{-1}", so it must come back as it went.
  if (branch === "@" || (await git.run("check-ref-format", "--branch", branch)).stdout !== branch) {
    throw badInput(
      "bad_branch",
      `Git does not allow ${JSON.stringify(branch)} as the name of a branch. Choose another.`,
    );
  }
  // Git reads all of a repository's worktrees when it adds one, and trips over a half-made one.
  using _lock = await worktreeLock(context, "git", context.ending);
  const ref = `refs/heads/${branch}`;
  const exists = await git.has(ref);
  const start = exists ? null : await startOf(git, branch);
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
  await new Git(context.env, git.cwd).output("worktree", "add", "--quiet", ...target);
  return path;
}

/** Where a new branch starts: at the one remote branch of that name, or else at `HEAD`. */
async function startOf(git: Git, branch: string): Promise<string> {
  const remote = await git.output(
    "for-each-ref",
    "--format=%(refname)",
    `refs/remotes/*/${branch}`,
  );
  if (remote && !remote.includes("\n")) return remote;
  if (await git.has("HEAD")) return "HEAD";
  throw badInput(
    "empty_repository",
    `Cannot start the branch ${branch}: the repository at ${git.cwd} has no commit. Make one.`,
  );
}

async function requireFree(git: Git, branch: string): Promise<void> {
  const holder = (await git.output("worktree", "list", "--porcelain")).split("\n\n")
    .map((entry) => entry.split("\n"))
    .find((lines) => lines.includes(`branch refs/heads/${branch}`))?.[0]?.slice("worktree ".length);
  if (holder === undefined) return;
  throw badInput(
    "branch_in_use",
    `The branch ${branch} is checked out at ${holder}. Choose another branch, or ` +
      (isDirectory(holder)
        ? "give that directory with --cwd and no --worktree."
        : 'run "git worktree prune", since that directory is gone.'),
  );
}

async function setUp(context: Context, setup: string, cwd: string, origin: string): Promise<void> {
  const { code, complaint } = await runToEnd(["/bin/sh", "-c", `exec >&2\n${setup}`], {
    cwd,
    env: { ...context.env, ROUSE_ORIGIN: origin },
    signal: context.ending,
  });
  if (code === 0) return;
  throw new RouseError(
    "setup_failed",
    `The --setup command exited with status ${code}, so there is no agent and no worktree. ` +
      `Mend it and spawn again.${complaint && ` Its output ended with: ${complaint}`}`,
  );
}
