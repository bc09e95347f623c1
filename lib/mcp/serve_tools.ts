import type { Surroundings } from "../delivery/context.ts";

/** What the entry points hand down. A command that runs no model never loads the endpoint. */
export const serveTools: Surroundings["serveTools"] = async (caller) =>
  (await import("./endpoint.ts")).openEndpoint(caller);
