import { assertEquals } from "@std/assert";
import { fleetTest, ofType } from "../support/fleet.js";
import { repository } from "../support/git.js";

fleetTest(
  "a relative name that leads into another repository warns, and still sends",
  async (fleet) => {
    const [api, web] = [await repository(fleet, "api"), await repository(fleet, "web")];
    await fleet.ok(["spawn", "tester", "--worktree", "tests", "--", "cat"], { cwd: api });
    Deno.symlinkSync(`${api}/src`, `${web}/link`);
    const warnings = async (cwd, ...args) =>
      ofType(await fleet.ok(args, { cwd }), "error").map(({ level, code }) => `${level} ${code}`);

    const warned = ["warn other_repository"];
    assertEquals(await warnings(`${web}/src`, "enqueue", "tester", "1"), warned);
    assertEquals(await warnings(web, "send", "tester", "2"), warned);
    assertEquals(await warnings(web, "spawn", "tester", "3", "--ensure", "--", "cat"), warned);
    assertEquals(await warnings(web, "enqueue", "cli/tester", "4"), []);
    assertEquals(await warnings(`${web}/link`, "enqueue", "tester", "5"), []);
    assertEquals(await warnings(fleet.dir, "enqueue", "tester", "6"), []);
    assertEquals((await fleet.mail("tester")).length, 6);
  },
);
