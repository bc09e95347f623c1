// An MCP host's side of `rouse mcp`, on the wire itself.
import { assert, assertEquals } from "@std/assert";
import { readLines } from "../../lib/util/lines.ts";
import { Item } from "../../schemas/items.ts";
import { ROUSE } from "./fleet.js";

export class McpHost {
  #waiting = new Map();
  #ids = 0;
  /** The bytes of the longest result so far. */
  longest = 0;

  /** Starts the server in a fleet, and greets it. */
  static async connect(fleet, { args = [], env = {}, cwd = fleet.dir } = {}) {
    const host = new McpHost(
      new Deno.Command(ROUSE, {
        args: ["mcp", ...args],
        cwd,
        env: { ...fleet.env, ...env },
        clearEnv: true,
        stdin: "piped",
        stdout: "piped",
        stderr: "null",
      }).spawn(),
    );
    host.greeting = await host.request("initialize", {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "test", version: "1" },
    });
    await host.send({ method: "notifications/initialized" });
    return host;
  }

  constructor(child) {
    this.child = child;
    this.input = child.stdin.getWriter();
    this.reading = (async () => {
      for await (const { lines } of readLines(child.stdout)) {
        for (const message of lines.map((line) => JSON.parse(line))) {
          assertEquals(message.jsonrpc, "2.0", JSON.stringify(message));
          this.#waiting.get(message.id)?.(message);
        }
      }
      for (const answer of this.#waiting.values()) answer({ error: { message: "closed" } });
    })();
  }

  /** The id of the latest request. */
  get lastId() {
    return this.#ids;
  }

  send(message) {
    const line = typeof message === "string"
      ? message
      : JSON.stringify({ jsonrpc: "2.0", ...message });
    return this.input.write(new TextEncoder().encode(`${line}\n`));
  }

  async request(method, params = {}) {
    const { promise, resolve } = Promise.withResolvers();
    this.#waiting.set(++this.#ids, resolve);
    await this.send({ id: this.#ids, method, params });
    const { result, error } = await promise;
    if (error) throw new Error(error.message);
    return result;
  }

  /** Calls a tool: `{ items, isError }`. */
  async call(name, input = {}, _meta = undefined) {
    const { content: [{ text }], isError } = await this.request("tools/call", {
      name,
      arguments: input,
      _meta,
    });
    this.longest = Math.max(this.longest, new TextEncoder().encode(text).length);
    const items = text === "Nothing." ? [] : text.split("\n").map((line) => JSON.parse(line));
    assert(input.jq || items.every((item) => Item.safeParse(item).success), text);
    return { items, isError };
  }

  /** The items of a call that must succeed. */
  async ok(...call) {
    const { items, isError } = await this.call(...call);
    assert(!isError, JSON.stringify(items));
    return items;
  }

  /** The error item of a call that must fail with this code. */
  async fails(code, ...call) {
    const { items, isError } = await this.call(...call);
    assertEquals([isError, items.at(-1)?.code], [true, code], JSON.stringify([call, items]));
    return items.at(-1);
  }

  /** Closes the server's input, and resolves with its exit status. */
  async close() {
    await this.input.close().catch(() => {});
    await this.reading;
    return (await this.child.status).code;
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }
}
