// Wake-ups that fail at first.
import { assertEquals } from "@std/assert";
import { join } from "@std/path";
import { removeTree } from "../../lib/util/files.ts";
import { sleep } from "../../lib/util/time.ts";
import { buildWithClock } from "../support/clock.js";
import { awaitFile, fleetTest, ROUSE, types, until } from "../support/fleet.js";
import { NO_POSTGRES, Postgres, Proxy } from "../support/postgres.js";
import { copySource } from "../support/source.js";

/** A worker with mail, whose notice will go to an idle lead. */
async function leadAndWorker(fleet) {
  await fleet.spawn("lead", "cat > notice");
  await fleet.spawn("worker", `touch started; ${awaitFile("go")}`);
  await fleet.ok(["enqueue", "cli/worker", "x", "--notify"], { env: { ROUSE_AGENT: "cli/lead" } });
}

const started = (fleet) => until(() => fleet.read("started") !== null);
const leadHeard = (fleet) => until(() => fleet.read("notice")?.includes('"about":"1"'));

for (const mode of [[], ["--stream"]]) {
  fleetTest(`a lead is woken though the install is gone: deliver ${mode}`, async (fleet) => {
    await leadAndWorker(fleet);
    const root = copySource(fleet, ["bin", "dist", "package.json"]);
    const delivery = fleet.start(["deliver", ...mode], { program: [join(root, "bin/rouse")] });
    await started(fleet);
    removeTree(join(root, "dist"));
    fleet.write("go");
    await leadHeard(fleet);
    assertEquals((await delivery.done).code, 0);
  });
}

fleetTest("a firing wakes its agent though the install is gone", async (fleet) => {
  await fleet.spawn("a", "touch started");
  const { root, program, shift } = buildWithClock(fleet);
  await fleet.ok(["enqueue", "a", "x", "--in", "1h"], { program });
  removeTree(join(root, "dist"));
  shift(3_600_000);
  await started(fleet);
  await fleet.quiet();
});

for (const [resource, least] of [["nofile", 3], ["nproc", 1]]) {
  fleetTest(
    `a lead is woken once its worker's owner is within ${resource} again`,
    async (fleet) => {
      await leadAndWorker(fleet);
      // The limit on processes does not bind root.
      const asUser = Deno.uid() !== 0 ? [] : [
        ...["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"],
        ...["--inh-caps=+dac_override", "--ambient-caps=+dac_override"],
      ];
      if (asUser.length > 0) await fleet.ok(["-R", "65534", fleet.root], { program: ["chown"] });
      const stream = fleet.start(["deliver", "--stream"], {
        program: [...asUser, ROUSE],
        env: { DENO_DIR: fleet.path("cache") },
      });
      await started(fleet);
      const prlimit = (...args) =>
        fleet.run([`--pid=${stream.pid}`, ...args], {
          program: [...asUser, "prlimit"],
          parse: false,
        });
      const before = (await prlimit(`--${resource}`, "--output=SOFT", "--noheadings")).stdout
        .trim();
      assertEquals((await prlimit(`--${resource}=${least}:`)).code, 0);
      fleet.write("go");
      await until(async () => (await fleet.mail("lead")).length > 0);
      await sleep(500);
      assertEquals(fleet.read("notice"), null);
      await prlimit(`--${resource}=${before}:`);
      await leadHeard(fleet);
    },
    { ignore: Deno.build.os !== "linux" },
  );
}

async function behindProxy(fleet, body) {
  await using server = await Postgres.start();
  using proxy = new Proxy(server.port);
  fleet.env.ROUSE_STORE = `${server.url(await server.database(), proxy.port)}?sslmode=disable`;
  await body(proxy);
  await fleet.quiet();
}

/** New connections fail for a while. Those that are open go on. */
async function outage(proxy) {
  await until(() => proxy.refused > 0);
  await sleep(2000);
  proxy.refuses = false;
}

fleetTest(
  "PostgreSQL: a notice outlasts a refusal of connections",
  (fleet) =>
    behindProxy(fleet, async (proxy) => {
      await leadAndWorker(fleet);
      fleet.start(["deliver", "--stream"]);
      await started(fleet);
      proxy.refuses = true;
      fleet.write("go");
      await outage(proxy);
      await leadHeard(fleet);
    }),
  { ignore: NO_POSTGRES },
);

fleetTest(
  "PostgreSQL: the child of a send waits out an outage",
  (fleet) =>
    behindProxy(fleet, async (proxy) => {
      await fleet.spawn("a", "touch started");
      proxy.refusesAfterNext = true;
      const sending = fleet.ok(["send", "a", "x"]);
      await outage(proxy);
      assertEquals(types(await sending), ["Queued", "AgentSpawned"]);
      await started(fleet);
    }),
  { ignore: NO_POSTGRES },
);
