// Two hosts on one PostgreSQL database.
import { Fleet, MARKER } from "./fleet.js";
import { NO_POSTGRES, Postgres, Proxy } from "./postgres.js";

/** The server of this test file, once its tests have begun. */
export let server;
if (!NO_POSTGRES) {
  Deno.test.beforeAll(async () => server = await Postgres.start());
  Deno.test.afterAll(() => server[Symbol.asyncDispose]());
}

/** A test with the hosts `a` and `b`, which reach a database of their own through `proxy`. */
export function hostsTest(name, body, { ignore = false } = {}) {
  Deno.test(`PostgreSQL: ${name}`, { ignore: NO_POSTGRES || ignore }, async () => {
    const database = await server.database();
    using proxy = new Proxy(server.port);
    const ROUSE_STORE = server.url(database, proxy.port);
    await using a = new Fleet({ ROUSE_STORE, ROUSE_HOST: "a" });
    await using b = new Fleet({ ROUSE_STORE, ROUSE_HOST: "b" });
    await body({
      a,
      b,
      proxy,
      database,
      sql: (text, values) => server.query(database, text, values),
    });
  });
}

/** Starts a host's watcher. */
export async function watch(host) {
  const watcher = host.start(["deliver", "--watch"]);
  await watcher.sees(MARKER);
  return watcher;
}
