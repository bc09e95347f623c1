// Running git, and a person's setup command, for a worktree.
import { resolve } from "@std/path";
import { badInput, RouseError } from "../../schemas/error.ts";
import type { Env } from "../util/environment.ts";
import { attempt } from "../util/files.ts";
import { onAbort } from "../util/time.ts";
import { startGated } from "./gated.ts";
import { findProgram } from "./programs.ts";

// Inside a git hook these name the hook's repository, whatever the directory.
const NAMES_A_REPOSITORY =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY|QUARANTINE_PATH)$/;
// An agent that can commit can also write these, and they would run outside its sandbox.
const NO_HOOKS = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
const QUOTED_CHARACTERS = 2000;

/** How a program ended. `complaint` is the end of its standard error. */
export interface Ran {
  code: number;
  stdout: string;
  complaint: string;
}

async function textOf(chunks: AsyncIterable<Uint8Array>, last = Infinity): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of chunks) {
    text = (text + decoder.decode(chunk, { stream: true })).slice(-last);
  }
  return text;
}

/** Runs a program with no input. `signal` kills its process group, and its reason is thrown. */
export async function runToEnd(
  command: string[],
  { cwd, env, signal }: { cwd: string; env: Env; signal?: AbortSignal },
): Promise<Ran> {
  const own = Object.entries(env).filter(([name]) => !NAMES_A_REPOSITORY.test(name));
  let leader = 0;
  const child = await startGated(
    command,
    { cwd, env: { ...Object.fromEntries(own), PWD: cwd } },
    (pid) => leader = pid,
  );
  using _ending = onAbort(signal, () => attempt(() => Deno.kill(-leader, "SIGKILL")));
  const [{ code }, stdout, stderr] = await Promise.all([
    child.exited,
    textOf(child.stdout),
    textOf(child.stderr, QUOTED_CHARACTERS),
    child.stdin.close().catch(() => {}),
  ]);
  signal?.throwIfAborted();
  return { code, stdout: stdout.replace(/\n$/, ""), complaint: stderr.trim() };
}

/** Git in one directory. */
export class Git {
  constructor(readonly env: Env, readonly cwd: string, readonly signal?: AbortSignal) {}

  /** Runs a git command that may fail. */
  run(...args: string[]): Promise<Ran> {
    const git = findProgram("git", this.env.PATH || "/usr/local/bin:/usr/bin:/bin", this.cwd);
    if (!git) {
      throw badInput("missing_program", "Worktrees need git, which is not on PATH. Install it.");
    }
    return runToEnd([git, ...NO_HOOKS, ...args], this);
  }

  /** The output of a git command that must succeed. */
  async output(...args: string[]): Promise<string> {
    const { code, stdout, complaint } = await this.run(...args);
    if (code === 0) return stdout;
    throw new RouseError("worktree_failed", `"git ${args[0]}" failed in ${this.cwd}: ${complaint}`);
  }

  /** The commit that a name, such as `HEAD`, stands for, or null. */
  async commit(name: string): Promise<string | null> {
    const { stdout } = await this.run(
      "rev-parse",
      "-q",
      "--verify",
      "--end-of-options",
      `${name}^{commit}`,
    );
    return /^[0-9a-f]+$/.test(stdout) ? stdout : null;
  }

  /** The git directory of this very worktree. */
  directory(): Promise<string> {
    return this.output("rev-parse", "--absolute-git-dir");
  }

  /**
   * Throws unless this worktree belongs to that repository. An agent that can commit can tie it to
   * one of its own, whose settings name programs for git to run outside any sandbox.
   */
  async requireRepository(gitDir: string): Promise<void> {
    const common = await this.output("rev-parse", "--git-common-dir");
    if (Deno.realPathSync(resolve(this.cwd, common)) === gitDir) return;
    throw new Error(`${this.cwd} no longer belongs to the repository ${gitDir}.`);
  }

  /** Git in another directory, which may be relative to this one. */
  at(path: string): Git {
    return new Git(this.env, resolve(this.cwd, path), this.signal);
  }
}
