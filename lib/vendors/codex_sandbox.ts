// Codex runs each shell command in a sandbox, and ends whatever the command left behind.
import { causeOf, RouseError } from "../../schemas/error.ts";
import { type Env, variable } from "../util/environment.ts";
import { attempt } from "../util/files.ts";

/** Whether this process runs inside Codex's sandbox. */
function inCodexSandbox(env: Env): boolean {
  if (variable(env, "CODEX_SANDBOX")) return true;
  // On Linux no variable says so, but the sandbox is the first process of a pid namespace.
  const first = attempt(() => Deno.readTextFileSync("/proc/1/cmdline")) ?? "";
  if (/(^|[/\0])codex-linux-sandbox\0/.test(first)) return true;
  // Where it may not mount a /proc of its own, the one in sight has another pid for us.
  const pid = env.CODEX_THREAD_ID && attempt(() => Deno.readLinkSync("/proc/self"));
  return !!pid && pid !== String(Deno.pid);
}

function sandboxed(why: string): RouseError {
  return new RouseError(
    "sandboxed",
    `This command runs inside Codex's sandbox, ${why}. Use the tools of the MCP server "rouse", ` +
      'which runs outside it. A session that lacks them gets them from "rouse install codex".',
  );
}

/** Throws where a detached owner would end with the command that started it. */
export function refuseToDetachInSandbox(env: Env): void {
  if (!inCodexSandbox(env)) return;
  throw sandboxed("where an owner would die with the command. Mail is kept, but nobody was woken");
}

/** The error, or if the sandbox is why the state is out of reach, one that says so. */
export function blameSandbox(error: unknown, env: Env): unknown {
  const code = error instanceof RouseError ? error.code : "";
  const outOfReach = ["state_dir_unwritable", "store_io", "store_unreachable"].includes(code) ||
    /Read-only file system/.test(causeOf(error));
  return outOfReach && inCodexSandbox(env)
    ? sandboxed("which keeps it from rouse's state. Nothing was queued or changed")
    : error;
}
