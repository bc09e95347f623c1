// Limits and `top` for two hosts on one PostgreSQL database.
import { assertEquals, assertMatch } from "@std/assert";
import { Fleet } from "../support/fleet.js";
import { NO_POSTGRES, Postgres } from "../support/postgres.js";
import { gated, started, used, waiting } from "../support/slots.js";

Deno.test(
  "PostgreSQL: hosts share their slots, and top shows them all",
  { ignore: NO_POSTGRES },
  async () => {
    await using server = await Postgres.start();
    const ROUSE_STORE = server.url(await server.database());
    await using a = new Fleet({ ROUSE_STORE, ROUSE_HOST: "a" });
    await using b = new Fleet({ ROUSE_STORE, ROUSE_HOST: "b" });
    await a.ok(["limits", "set", "running_commands=1"]);
    await a.spawn("lead", `${gated("lead")}; rouse send worker go --wait --jq .text --raw`);
    await a.spawn("lead/worker", "echo delegated");
    await b.spawn("broken", "exit 1", ["--max-attempts", "1"]);

    await a.ok(["send", "lead", "go"]);
    await started(a, "lead");
    await b.ok(["send", "broken", "go"]);
    await waiting(b, "broken");
    assertEquals(await used(b, "running_commands"), 1);
    a.write("lead.go");
    await a.ok(["wait", "lead"]);
    await b.quiet();

    const { stdout } = await b.run(["top", "--once"], { parse: false });
    assertMatch(stdout, /! cli\/broken has 1 dead message\..*"rouse queue retry 2"/);
    assertMatch(stdout, /\nlead +command +idle +0 +1 +delegated\n└ worker /);
  },
);
