import { assertEquals } from "@std/assert";
import { dirname } from "@std/path";
import { fleetTest, PATH } from "../support/fleet.js";

function put(fleet, name, script) {
  Deno.mkdirSync(dirname(fleet.path(name)), { recursive: true });
  return fleet.write(name, script, 0o755);
}

/** As a version manager installs Node and a CLI that needs it. Returns a `PATH` with them. */
function installVersion(fleet, version) {
  put(fleet, `v${version}/bin/runtime`, `#!/bin/sh\necho "$1 on ${version}"`);
  put(fleet, `v${version}/bin/agent`, "#!/usr/bin/env runtime\n");
  return `${fleet.path(`v${version}/bin`)}:${PATH}`;
}

const answer = async (fleet, env) =>
  (await fleet.ok(["send", "a", "go", "--wait"], { env })).at(-1).text;
const remove = (fleet, name) => Deno.removeSync(fleet.path(name), { recursive: true });

fleetTest(
  "an agent's program and its interpreter are found again after an upgrade",
  async (fleet) => {
    const [older, first, chosen] = ["9.0.0", "26.3.0", "26.3.1", "26.10.0"]
      .map((version) => installVersion(fleet, version));
    const ran = (version) => `${fleet.path(`v${version}/bin/agent`)} on ${version}`;
    await fleet.ok(["spawn", "a", "--", "agent"], { env: { PATH: first } });
    for (
      const [deleted, env, version] of [
        [null, { PATH: older }, "26.3.0"],
        ["v26.3.0/bin", { PATH: chosen }, "26.3.1"],
        // From cron, which has no version on its PATH.
        [null, {}, "26.10.0"],
      ]
    ) {
      if (deleted) remove(fleet, deleted);
      assertEquals(await answer(fleet, env), ran(version));
      await fleet.quiet();
    }
    for (const version of ["v9.0.0", "v26.3.1", "v26.10.0"]) remove(fleet, version);
    await fleet.fails(["send", "a", "go"], 1, "missing_program");
  },
);

fleetTest(
  "a program follows its PATH, and never into a directory that looks alike",
  async (fleet) => {
    for (const name of ["one", "two", "project1", "project2"]) {
      put(fleet, `${name}/agent`, `#!/bin/sh\necho ${name}`);
    }
    const env = { PATH: `${fleet.path("one")}:${fleet.path("two")}:${PATH}` };
    await fleet.ok(["spawn", "a", "--", "agent"], { env });
    await fleet.ok(["spawn", "b", "--", "project1/agent"], { env });
    for (const name of ["one", "project1"]) remove(fleet, name);
    assertEquals(await answer(fleet), "two");
    await fleet.fails(["send", "b", "go"], 1, "missing_program", { env });
  },
);

fleetTest("a timer's command finds rouse again, though its PATH is the old one", async (fleet) => {
  put(fleet, "bin/crontab", `#!/bin/sh\n[ "$1" = -l ] || cat >"${fleet.path("table")}"`);
  const old = put(fleet, "my [nodes]/v26.3.0/bin/rouse", '#!/bin/sh\necho "old $*"');
  const env = { PATH: `${dirname(old)}:${fleet.path("bin")}:${PATH}` };
  await fleet.ok(["install", "timer", "--scheduler", "cron"], { env });
  const line = fleet.read("table").slice("* * * * * ".length).replace(/ 2?>\S+/g, "");
  const run = async () => (await fleet.run(["-c", line], { program: ["sh"], parse: false })).stdout;
  put(fleet, "my [nodes]/v26.3.1/bin/rouse", '#!/bin/sh\necho "new $*"');
  assertEquals(await run(), "old deliver --as=cli\n");
  remove(fleet, "my [nodes]/v26.3.0");
  assertEquals(await run(), "new deliver --as=cli\n");
});

fleetTest("doctor takes entries for sound while another version is there", async (fleet) => {
  const old = put(fleet, "26.3.0/bin/rouse", "#!/bin/sh\n");
  await fleet.ok(["install", "claude"], { env: { PATH: `${dirname(old)}:${PATH}` } });
  Deno.renameSync(fleet.path("26.3.0"), fleet.path("26.3.1"));
  await fleet.ok(["doctor"]);
  remove(fleet, "26.3.1");
  await fleet.fails(["doctor"], 1, "unhealthy");
});
