// The tools and the hook of one turn, served by its owner on the loopback address.
import { causeOf } from "../../schemas/error.ts";
import type { ToolCaller } from "../delivery/context.ts";
import { TOOLS_TOKEN } from "../identity/inheritance.ts";
import { turnHookAnswer } from "../mail/hook_mail.ts";
import type { TurnTools } from "../runners/runner.ts";
import type { Env } from "../util/environment.ts";
import { attempt } from "../util/files.ts";
import { sessionEnvironment } from "../vendors/sessions.ts";
import { LONGEST_REQUEST, newServer } from "./protocol.ts";

const LOOPBACK = "127.0.0.1";

/** The variables that send a CLI's requests for us past any proxy, which would see the token. */
function pastProxy(env: Env): Env {
  const others = env.no_proxy || env.NO_PROXY;
  return Object.fromEntries(["no_proxy", "NO_PROXY"].flatMap((name) => {
    const hosts = env[name] || others;
    const value = hosts === "*" ? hosts : [hosts, LOOPBACK].filter(Boolean).join(",");
    return [[name, value], [`ROUSE_WAS_${name}`, env[name] ?? ""]];
  }));
}

/** Takes as long wherever the two differ. */
function isSame(given: string, secret: string): boolean {
  let difference = given.length ^ secret.length;
  for (let i = 0; i < secret.length; i++) difference |= given.charCodeAt(i) ^ secret.charCodeAt(i);
  return difference === 0;
}

/** The answer to a request that may not come in. Its body is never read. */
function refusal({ method, headers }: Request, host: string, token: string): Response | undefined {
  const refuse = (status: number, why: string) => new Response(`${why}\n`, { status });
  // A page in a browser can reach the port, but cannot choose either header.
  if (headers.get("host") !== host) return refuse(403, `The Host must be ${host}.`);
  if ((headers.get("origin") ?? `http://${host}`) !== `http://${host}`) {
    return refuse(403, "Requests from another Origin are refused.");
  }
  if (!isSame(headers.get("authorization") ?? "", `Bearer ${token}`)) {
    return refuse(401, "This needs the token of the turn that it serves.");
  }
  if (method !== "POST") return refuse(405, "Only POST is served.");
}

/** Listens on a port of the turn's own. Disposing ends the calls under way, and waits for them. */
export function openEndpoint(caller: ToolCaller): TurnTools & AsyncDisposable {
  const token = crypto.getRandomValues(new Uint8Array(32)).toHex();
  const over = new AbortController();
  const calls = new Set<Promise<unknown>>();
  const surroundings = (signal: AbortSignal) => ({
    ...caller.surroundings,
    env: sessionEnvironment(caller.surroundings.env, null, tools.session),
    signal: AbortSignal.any([signal, over.signal]),
  });

  let loading: ReturnType<typeof load> | undefined;
  async function load() {
    const [sdk, offered] = await Promise.all([
      import("@modelcontextprotocol/server"),
      import("./tools.ts").then(({ loadTools }) => loadTools()),
    ]);
    const mcp = sdk.createMcpHandler(() =>
      newServer(sdk, offered, ({ signal }) => ({
        surroundings: surroundings(signal),
        as: undefined,
        permissions: caller.agent.definition!.permissions,
      }), calls)
    );
    return { sdk, mcp };
  }

  async function answer(request: Request): Promise<Response> {
    if (tools.state === "silent") tools.state = "greeted";
    const { sdk, mcp } = await (loading ??= load());
    const body = await sdk.readRequestBody(request, LONGEST_REQUEST);
    if (body.tooLarge) return new Response("The request is too large.\n", { status: 413 });
    const parsedBody = attempt(() => JSON.parse(body.text));
    if (!parsedBody) return new Response("The request is not JSON.\n", { status: 400 });
    if (new URL(request.url).pathname === "/hook") {
      const own = surroundings(over.signal);
      const mail = turnHookAnswer({ ...caller, surroundings: own }, parsedBody);
      calls.add(mail);
      const text = await mail.finally(() => calls.delete(mail));
      return new Response(text, { headers: { "content-type": "application/json" } });
    }
    const response = await mcp.fetch(request, { parsedBody });
    if (parsedBody.method === "tools/list" && response.ok) tools.state = "connected";
    return response;
  }

  const server = Deno.serve({
    hostname: LOOPBACK,
    port: 0,
    signal: over.signal,
    onListen: () => {},
    onError: (error) => new Response(`${causeOf(error)}\n`, { status: 500 }),
  }, (request): Response | Promise<Response> => refusal(request, host, token) ?? answer(request));
  const host = `${LOOPBACK}:${server.addr.port}`;
  const tools: TurnTools & AsyncDisposable = {
    url: `http://${host}/mcp`,
    hookUrl: `http://${host}/hook`,
    token,
    env: { [TOOLS_TOKEN]: token, ...pastProxy(caller.surroundings.env) },
    state: "silent",
    preload: () => void (loading ??= load()).catch(() => {}),
    async [Symbol.asyncDispose](): Promise<void> {
      over.abort();
      // What a call has queued must still be woken, and its slot given back.
      await Promise.allSettled(calls);
    },
  };
  return tools;
}
