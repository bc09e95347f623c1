// The chaos run over three hosts, whose watchers, connections and database fail too.
import { chaos } from "./chaos.js";
import { Postgres, Proxy } from "./postgres.js";

export async function chaosOnHosts(fleet, options) {
  await using server = await Postgres.start();
  const database = await server.database();
  using stack = new DisposableStack();
  const proxies = [0, 1, 2].map(() => stack.use(new Proxy(server.port)));
  const hosts = proxies.map(({ port }, i) => ({
    ROUSE_HOST: `host${i}`,
    ROUSE_STORE: server.url(database, port),
  }));
  const counts = { cuts: 0, restarts: 0 };
  const cut = ({ pick }) => {
    const [proxy, how] = [pick(proxies), pick(["before", "after", "all"])];
    if (how === "all") proxy.cutAll();
    else proxy.cutCommit = how;
    counts.cuts++;
  };
  const restart = async () => {
    await server.down();
    await server.up();
    counts.restarts++;
  };
  // Paced by kills and not by the clock, or a slow machine would do nothing but reconnect.
  const paced = (kills, act) => {
    let due = kills / 2;
    const whenDue = (random, storm) => {
      if (storm.total < due) return;
      due = storm.total + kills;
      return act(random);
    };
    return { every: 100, act: whenDue };
  };
  const { figures, broken } = await chaos(fleet, {
    ...{ hosts, watch: true, tolerate: ["store_unreachable", "host_offline"] },
    faults: [paced(4, cut), paced(40, restart)],
    ...options,
  });
  const agents = (await fleet.ok(["list"], { env: hosts[0] })).map((
    it,
  ) => [it.agent_instance_hierarchy, it.state, it.reason]);
  return {
    agents,
    figures: { ...figures, ...counts, faults: counts.cuts + counts.restarts },
    broken,
  };
}
