// A turn that stays open, and a client of its endpoint in place of its CLI.
import { assertEquals } from "@std/assert";
import { awaitFile, until } from "./fleet.js";

const RESULT = { type: "result", subtype: "success", is_error: false, num_turns: 1 };

// It gives the test its address and token, and ends the turn by saying the token in every way.
const CLI = `#!/bin/sh
name=\${ROUSE_AGENT##*/}
echo "$* $ROUSE_TOOLS_TOKEN" >$name.part && mv $name.part $name.started
${awaitFile("$name.end")}
rm $name.end
echo "$ROUSE_TOOLS_TOKEN"; echo "$ROUSE_TOOLS_TOKEN" >&2
echo '${JSON.stringify({ ...RESULT, result: `'$ROUSE_TOOLS_TOKEN'` })}'
`;

/** Creates a `claude` agent whose turns last until they are told to end. */
export function spawnOpen(fleet, name, flags = []) {
  const program = fleet.read("cli") ? fleet.path("cli") : fleet.write("cli", CLI, 0o755);
  return fleet.ok(["spawn", name, "--runner=claude", `--program=${program}`, ...flags]);
}

export class OpenTurn {
  #ids = 0;

  /** Waits for the next turn of the agent with this last name. */
  static async of(fleet, name) {
    const started = await until(() => fleet.read(`${name}.started`));
    Deno.removeSync(fleet.path(`${name}.started`));
    const [, url, args, token] = started.match(/(?=.*"url":"(.*?)")(.*) (\w+)\n/);
    return Object.assign(new OpenTurn(), { fleet, name, url: new URL(url), args, token });
  }

  get headers() {
    return {
      authorization: `Bearer ${this.token}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    };
  }

  post(message, { path = "/mcp", signal } = {}) {
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    return fetch(new URL(path, this.url), { method: "POST", headers: this.headers, body, signal });
  }

  /** The status of a request that is written by hand. An undefined header is left out. */
  async status(headers, { body = '{"jsonrpc":"2.0","id":0,"method":"ping"}', line } = {}) {
    using socket = await Deno.connect({ hostname: this.url.hostname, port: +this.url.port });
    const all = { host: this.url.host, ...this.headers, "content-length": body.length, ...headers };
    const head = Object.entries(all).filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name}: ${value}\r\n`).join("");
    const request = `${line ?? "POST /mcp"} HTTP/1.1\r\n${head}\r\n${body}`;
    socket.writable.getWriter().write(new TextEncoder().encode(request)).catch(() => {});
    const start = new Uint8Array(12);
    await socket.read(start);
    return Number(new TextDecoder().decode(start).slice(-3));
  }

  /** The items of a tool's result. */
  async call(name, input = {}, { id = ++this.#ids, signal, _meta } = {}) {
    const params = { name, arguments: input, _meta };
    const response = await this.post({ id, method: "tools/call", params }, { signal });
    const body = await response.text();
    assertEquals(response.status, 200, body);
    const { text } = JSON.parse(body.match(/^data: (.*"result".*)/m)[1]).result.content[0];
    return text === "Nothing." ? [] : text.split("\n").map((line) => JSON.parse(line));
  }

  end() {
    this.fleet.write(`${this.name}.end`);
  }
}
