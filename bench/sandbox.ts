// A throwaway home with an environment built from nothing, and the processes that run in it.
import { dirname, fromFileUrl, join } from "@std/path";
import { check } from "./measure.ts";

/** The repository. */
export const ROOT: string = dirname(dirname(fromFileUrl(import.meta.url)));
/** The program under test. */
export const ROUSE: string = join(ROOT, "bin", "rouse");
/** Holds the peers and Deno's code cache. */
export const CACHE: string = join(ROOT, "node_modules", ".cache", "bench");

const PATIENCE_MS = 600_000;
const decoder = new TextDecoder();

/** A command that has ended well. */
export interface Ran {
  ms: number;
  stdout: string;
}

/** Resolves after `ms`. */
export const sleep = (ms: number): Promise<void> => new Promise((done) => setTimeout(done, ms));

/** Polls for a condition. Never used while a clock runs. */
export async function until(what: string, holds: () => unknown, everyMs = 10): Promise<void> {
  for (const deadline = Date.now() + PATIENCE_MS; !await holds(); await sleep(everyMs)) {
    check(Date.now() < deadline, `gave up waiting for ${what}`);
  }
}

/** How often `part` is in `text`. */
export const occurrences = (text: string, part: string): number => text.split(part).length - 1;

/** The text of a file, or nothing if it is not there, as when its process has gone. */
export function textOf(path: string): string {
  try {
    return Deno.readTextFileSync(path);
  } catch {
    return "";
  }
}

/** Disposing of it ends all that runs in it, and deletes it. */
export class Sandbox implements AsyncDisposable {
  /** Those not yet disposed of. */
  static readonly open: Set<Sandbox> = new Set();

  readonly home: string = Deno.makeTempDirSync({ prefix: "rouse-bench-" });
  readonly env: Record<string, string> = {
    PATH: "/usr/bin:/bin",
    HOME: this.home,
    TMPDIR: this.home,
    ROUSE_HOME: this.path("state"),
    DENO_DIR: join(CACHE, "deno"),
    DENO_NO_UPDATE_CHECK: "1",
  };

  constructor() {
    Sandbox.open.add(this);
    this.write("empty.js", "");
  }

  /** The path of one of its files. */
  path(name: string): string {
    return join(this.home, name);
  }

  /** Writes one of its files, and returns the path. */
  write(name: string, text: string): string {
    Deno.writeTextFileSync(this.path(name), text);
    return this.path(name);
  }

  /** Starts a command. Its standard error is lost unless `options` say otherwise. */
  start([program, ...args]: string[], options: Deno.CommandOptions = {}): Deno.ChildProcess {
    check(Sandbox.open.has(this), "the run was interrupted");
    return new Deno.Command(program!, {
      ...{ args, cwd: this.home, env: this.env, clearEnv: true },
      ...{ stdin: "null", stdout: "piped", stderr: "null", ...options },
    }).spawn();
  }

  /** Times a command from its start to its exit, and throws if it fails. */
  async run(command: string[], input?: string): Promise<Ran> {
    const started = performance.now();
    const child = this.start(command, { stdin: input ? "piped" : "null", stderr: "piped" });
    const feeding = input && new Response(input).body!.pipeTo(child.stdin).catch(() => {});
    const { success, code, stdout, stderr } = await child.output();
    const ms = performance.now() - started;
    await feeding;
    const said = decoder.decode(stderr.length > 0 ? stderr : stdout.subarray(-300)).slice(-300);
    check(success, `${command.join(" ")} exited with ${code}: ${said}`);
    return { ms, stdout: decoder.decode(stdout) };
  }

  /** Times a command that must print `expected`. */
  async time(command: string[], expected: string): Promise<number> {
    const { ms, stdout } = await this.run(command);
    check(stdout.includes(expected), `${command.join(" ")} did not print ${expected}: ${stdout}`);
    return ms;
  }

  /** Runs `rouse`. */
  rouse(...args: string[]): Promise<Ran> {
    return this.run([ROUSE, ...args]);
  }

  /** Runs a script, which has `args` as `$1` and so on. */
  shell(script: string, ...args: string[]): Promise<Ran> {
    return this.run(["/bin/sh", "-ec", script, "sh", ...args]);
  }

  /** Times a command whose output is large, and counts the lines of it that hold `part`. */
  async toFile(command: string[], part: string): Promise<{ ms: number; lines: number }> {
    const { ms } = await this.shell('exec "$@" >output', ...command);
    const { stdout } = await this.shell('grep -cF -- "$1" output || true; rm output', part);
    return { ms, lines: Number(stdout) };
  }

  /** Times an empty script. */
  readonly floor = async (): Promise<number> =>
    (await this.run([Deno.execPath(), "run", "--no-config", "empty.js"])).ms;

  /** The live processes that were started in it, detached ones too: they have its home. */
  pids(): number[] {
    const pids = [...Deno.readDirSync("/proc")].map(({ name }) => Number(name)).filter(Boolean);
    return pids.filter((pid) =>
      `\0${textOf(`/proc/${pid}/environ`)}`.includes(`\0HOME=${this.home}\0`)
    );
  }

  /** The one detached owner. */
  owner(): number {
    const owners = this.pids().filter((pid) =>
      textOf(`/proc/${pid}/cmdline`).includes("stream_spawns")
    );
    check(owners.length === 1, `${owners.length} owners are running, and not one`);
    return owners[0]!;
  }

  /** Waits until nothing runs in it, so that one trial cannot slow the next. */
  async quiet(each: (pid: number) => void = () => {}): Promise<void> {
    // Twice, since a process shows no environment for a moment while it execs.
    let empty = 0;
    await until("its processes to end", () => {
      const pids = this.pids();
      pids.forEach(each);
      return (empty = pids.length > 0 ? 0 : empty + 1) === 2;
    }, 20);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!Sandbox.open.delete(this)) return;
    await this.quiet((pid) => {
      try {
        Deno.kill(pid, "SIGKILL");
      } catch { /* It has just ended. */ }
    });
    Deno.removeSync(this.home, { recursive: true });
  }
}
