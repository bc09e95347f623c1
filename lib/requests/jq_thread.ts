// jq on a thread of its own, so that a slow filter holds up no timer, signal or turn.
import { unlessAborted } from "../util/time.ts";

/** The longest that one call may run. */
export const JQ_CALL_MS = 10_000;

/** What jq printed, or why it gave up. */
export type JqResult =
  | { stdout: string; stderr: string; exitCode: number }
  | { gaveUp: "time" | "memory" };

type Call = [input: string, program: string, flags: string[]];

/** The thread's whole program. It is sent there as text, so it can use nothing around it. */
function serve(timeout: number): void {
  const load = async () => await (await import("jq-wasm")).loadJq();
  const thread = globalThis as unknown as Worker;
  let loading = load();
  thread.onmessage = async ({ data }: MessageEvent<Call>) => {
    // Ending a worker does not stop code that is running, but the timeout of a script does.
    const { runInThisContext } = await import("node:vm");
    const jq = await loading;
    Object.assign(globalThis, { call: () => jq.raw(...data) });
    try {
      thread.postMessage(runInThisContext("call()", { timeout }));
    } catch (error) {
      loading = load();
      const isLate = Object(error).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
      thread.postMessage({ gaveUp: isLate ? "time" : "memory" });
    }
  };
}

/** One jq, for one call at a time. */
export class JqThread implements Disposable {
  readonly #worker: Worker;
  #answer = Promise.withResolvers<JqResult>();

  constructor() {
    // A data URL needs no file beside the bundle, but it cannot find a package by its name.
    const source = `(${serve})(${JQ_CALL_MS})`
      .replace('"jq-wasm"', () => JSON.stringify(import.meta.resolve("jq-wasm")));
    const url = `data:text/javascript,${encodeURIComponent(source)}`;
    this.#worker = new Worker(url, { type: "module" });
    this.#worker.onmessage = ({ data }) => this.#answer.resolve(data);
    this.#worker.onerror = (event) => {
      event.preventDefault();
      this.#answer.reject(new Error(`Cannot run jq: ${event.message}`));
    };
  }

  /** Runs jq. Once `signal` has cut a call short, this thread can only be disposed of. */
  run(call: Call, signal?: AbortSignal): Promise<JqResult> {
    this.#answer = Promise.withResolvers();
    this.#worker.postMessage(call);
    return unlessAborted(this.#answer.promise, signal);
  }

  [Symbol.dispose](): void {
    this.#worker.terminate();
  }
}
