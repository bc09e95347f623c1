// Putting the files into a new worktree, as they would be in the checkout that it comes from.
import { join } from "@std/path";
import type { Context } from "../../delivery/context.ts";
import type { Git } from "../../process/git.ts";
import { attempt, namesIn } from "../../util/files.ts";
import { fillSubmodules } from "./submodules.ts";

/** What git itself keeps in a git directory. */
const GITS_OWN = new RegExp(
  "^([A-Z_]+|index|sharedindex\\..*|config(\\.worktree)?|description|packed-refs|shallow|gc\\..*|" +
    ".*\\.lock|commondir|gitdir|locked|branches|common|fsmonitor--daemon.*|hooks|info|lfs|logs|" +
    "lost-found|modules|objects|rebase-.*|refs|reftable|remotes|rr-cache|sequencer|svn|worktrees)$",
);

/**
 * A filter such as git-crypt keeps its keys in the git directory, and each worktree has a git
 * directory of its own. Links, unlike copies, leave no key behind when the origin is locked.
 */
async function linkFilterState(origin: Git, worktree: Git): Promise<void> {
  const { stdout } = await origin.run("config", "--name-only", "--get-regexp", "^filter\\.");
  // Git LFS, which many have in their global settings, knows about worktrees.
  if (!/^filter\.(?!lfs\.)/m.test(stdout)) return;
  const [from, to] = [await origin.directory(), await worktree.directory()];
  const taken = namesIn(to);
  for (const name of namesIn(from)) {
    if (GITS_OWN.test(name) || taken.includes(name)) continue;
    // The origin may be another agent's worktree, which can go before this one does.
    const target = attempt(() => Deno.realPathSync(join(from, name)));
    if (target) Deno.symlinkSync(target, join(to, name));
  }
}

/** Checks out the files and the submodules of the empty worktree at `path`. */
export async function checkOut(context: Context, origin: Git, path: string): Promise<void> {
  const worktree = origin.at(path);
  await linkFilterState(origin, worktree);
  await worktree.output("reset", "-q", "--hard", "--no-recurse-submodules");
  const empty = await fillSubmodules(origin, worktree);
  if (empty.length === 0) return;
  context.warn(
    "submodule_empty",
    `These submodules are empty in the worktree, since the checkout at ${origin.cwd} does not have ` +
      `their commits: ${empty.join(", ")}. To fetch them, run "git submodule update --init ` +
      `--recursive" in ${path}.`,
  );
}
