// An environment for a process that somebody else starts, by way of no file and no argument.
import { dirname } from "@std/path";
import { causeOf, RouseError } from "../../schemas/error.ts";
import type { Env } from "./environment.ts";
import { attempt } from "./files.ts";

/**
 * Gives `env` to whoever connects, until disposed. Only this user can, as the socket's directory is
 * private. Undefined if there can be no socket at this path, as when it is too long.
 */
export function offerEnvironment(path: string, env: Env): Disposable | undefined {
  const remove = (): void => attempt(() => Deno.removeSync(path));
  const listener = attempt(() => {
    Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    remove();
    return Deno.listen({ transport: "unix", path });
  });
  if (!listener) return undefined;
  (async () => {
    for await (const { writable } of listener) {
      new Blob([JSON.stringify(env)]).stream().pipeTo(writable).catch(() => {});
    }
  })().catch(() => {});
  return {
    [Symbol.dispose](): void {
      listener.close();
      remove();
    },
  };
}

/** The environment that is on offer at this path. */
export async function fetchEnvironment(path: string): Promise<Env> {
  try {
    return await new Response((await Deno.connect({ transport: "unix", path })).readable).json();
  } catch (error) {
    throw new RouseError(
      "not_in_turn",
      `Cannot fetch the environment from ${path}: ${causeOf(error)}. It is there only during ` +
        "the agent's turn.",
    );
  }
}
