import { assert, assertEquals } from "@std/assert";
import { breaches } from "../support/chaos.js";
import { chaosOnHosts } from "../support/chaos_hosts.js";
import { fleetTest } from "../support/fleet.js";
import { NO_POSTGRES } from "../support/postgres.js";

fleetTest(
  "PostgreSQL: three hosts break no promise through kills, cuts and restarts",
  async (fleet) => {
    const { figures, broken, agents } = await chaosOnHosts(fleet, {
      kills: 100,
      agents: 6,
      batch: 4,
    });
    assertEquals(breaches(broken), {}, JSON.stringify({ ...breaches(broken), agents }));
    const happened = [
      ...Object.values(figures.killed),
      figures.redelivered,
      figures.cuts,
      figures.restarts,
      figures.timers,
      figures.joins,
      figures.parked,
    ];
    assert(happened.every((count) => count > 0), JSON.stringify(figures));
  },
  { ignore: NO_POSTGRES },
);
