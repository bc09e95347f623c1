// What keeps mail from running, besides an agent's own definition.
import { assert, assertEquals } from "@std/assert";
import { join } from "@std/path";
import { removeTree } from "../../lib/util/files.ts";
import { shell } from "../support/crashing.js";
import { fleetTest, PATH, ROUSE } from "../support/fleet.js";
import { copySource } from "../support/source.js";

/** The checks that fail, each with its mend. */
async function faults(fleet, options) {
  const { code, items } = await fleet.run(["doctor"], options);
  const failed = items.filter(({ ok }) => ok === false).map(({ check, mend }) => [check, mend]);
  assertEquals(code, failed.length > 0 ? 1 : 0, JSON.stringify(items));
  return failed;
}

const mend = (fleet, found, env) =>
  fleet.ok([], { program: shell(found.map(([, it]) => it).join(" && ")), parse: false, env });

fleetTest("doctor finds locks and logs that this user cannot write", async (fleet) => {
  await fleet.spawn("a", "echo hello");
  await fleet.ok(["send", "a", "x", "--wait"]);
  await fleet.quiet();
  // Without these capabilities, modes bind root too.
  const asUser = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"];
  const options = { program: [...Deno.uid() === 0 ? asUser : [], ROUSE] };
  assertEquals(await faults(fleet, options), []);
  await fleet.ok([], { program: shell('cd "$ROUSE_HOME" && chmod 400 locks/* logs/*/*') });
  const found = await faults(fleet, options);
  assertEquals(found, [
    ["state_dir", `chmod -R u+rwX '${fleet.home}/logs'`],
    ["locks", `chmod -R u+rwX '${fleet.home}/locks'`],
  ]);
  await mend(fleet, found);
  assertEquals(await faults(fleet, options), []);
});

fleetTest("doctor finds mail that nobody woke, and timed mail with no sleeper", async (fleet) => {
  for (const name of ["a", "b"]) await fleet.spawn(name, "true");
  await fleet.ok(["enqueue", "a", "x"]);
  await fleet.ok(["enqueue", "b", "later", "--in", "1h"]);
  Deno.kill(fleet.processes()[0].pid, "SIGKILL");
  await fleet.quiet();
  const found = await faults(fleet);
  assertEquals(found, [["stalled", "rouse deliver --only cli/a"], ["stalled", "rouse deliver"]]);
  await mend(fleet, found);
  assertEquals(await faults(fleet), []);
});

for (const place of ["it's 100% $odd & old", "v1.2.3"]) {
  fleetTest(`doctor finds entries of install that point at nothing: ${place}`, async (fleet) => {
    // Stand-ins, so that no real timer is installed.
    fleet.write(
      "crontab",
      `#!/bin/sh
      if [ "$1" = -l ]; then cat "$HOME/table" 2>/dev/null; else cat > "$HOME/table"; fi; true`,
      0o755,
    );
    for (const name of ["systemctl", "launchctl"]) fleet.write(name, "#!/bin/sh\n", 0o755);
    fleet.env.PATH = `${fleet.dir}:${PATH}`;
    const root = copySource(fleet, ["bin", "dist", "package.json"], place);
    // With a version in its path it is found on PATH; the other is run by its own.
    const env = place === "v1.2.3" ? { PATH: `${root}/bin:${fleet.env.PATH}` } : {};
    const installs = [
      "claude --as=cli/me",
      "codex",
      "gemini",
      ...["systemd", "launchd", "cron"].map((it) => `timer --scheduler ${it}`),
    ];
    for (const words of installs) {
      await fleet.ok(["install", ...words.split(" ")], { program: [join(root, "bin/rouse")], env });
    }
    assertEquals(await faults(fleet), []);
    removeTree(root);
    const found = await faults(fleet);
    assert(found.every(([check]) => check === "programs"));
    const mends = [...new Set(found.map(([, it]) => it))];
    assertEquals(mends, installs.map((words) => `rouse install ${words}`));
    await mend(fleet, found);
    assertEquals(await faults(fleet), []);
  });
}
