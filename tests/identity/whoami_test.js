import { assert, assertEquals, assertMatch, assertNotEquals } from "@std/assert";
import { shellQuote } from "../../lib/util/environment.ts";
import { isRunning } from "../../lib/process/table.ts";
import { fleetTest, ROUSE } from "../support/fleet.js";
import { underHost } from "../support/session_host.js";

const WHOAMI = `${shellQuote(ROUSE)} whoami`;
/** The trailing command keeps a shell from replacing itself with the one before. */
const within = (shell, script) => `${shell} -c ${shellQuote(`${script}; :`)}`;

fleetTest("the fingerprint is the same from any shell, wrapper, zone or locale", async (fleet) => {
  fleet.write("script", `#!/bin/sh\n${WHOAMI}; :\n`, 0o755);
  const scripts = [
    WHOAMI,
    within("bash", within("sh", within("bash --login", WHOAMI))),
    `TZ=Asia/Tokyo LC_ALL=tr_TR.UTF-8 env timeout 60 nice ${within("sh", WHOAMI)}`,
    `./script | cat`,
  ];
  const host = underHost(fleet, ["whoami"], scripts.join("\n"));
  const { items } = await host.done;
  assertEquals(items.length, scripts.length);
  assertMatch(items[0].id, /^my_host-[0-9a-f]{12}$/);
  assertEquals([items[0].source, items[0].evidence.pid], ["fingerprint", host.pid]);
  for (const item of items) assertEquals(item, items[0]);
  assert(!isRunning(items[0].evidence));

  const [other] = (await underHost(fleet, ["whoami"], WHOAMI).done).items;
  assertNotEquals(other.id, items[0].id);
});

fleetTest("the search for the fingerprint ends at the tenth ancestor", async (fleet) => {
  const nest = `if [ $1 -gt 1 ]; then sh nest $(($1 - 1)); else ${WHOAMI}; fi; :`;
  fleet.write("nest", nest);
  const below = async (shells) =>
    (await underHost(fleet, ["whoami"], `exec sh nest ${shells}`).done).items[0];
  const [near, far] = [await below(9), await below(10)];
  assertEquals([near.id.split("-")[0], near.evidence.lasting], ["my_host", true]);
  assertEquals([far.id.split("-")[0], far.evidence.lasting], ["sh", false]);
});

fleetTest("whoami describes a person, and needs no state directory", async (fleet) => {
  const [me] = await fleet.ok(["whoami"], { env: { ROUSE_HOME: undefined, HOME: undefined } });
  assertEquals(
    [me.agent_instance_hierarchy, me.agent_session, me.locator, me.parent_id, me.parent_source],
    ["cli", null, null, null, null],
  );
  assertEquals([me.evidence.pid, me.evidence.host], [Deno.pid, Deno.hostname()]);
  assert(isRunning(me.evidence));
});

fleetTest(
  "a woken agent is itself, not its waker, and --as keeps to its subtree",
  async (fleet) => {
    await fleet.spawn("a", "rouse whoami; rouse whoami --as b; rouse whoami --as ../c; echo $?");
    const env = {
      CLAUDECODE: "1",
      CLAUDE_CODE_SESSION_ID: "s",
      CLAUDE_SESSION_ID: "s",
      AGENT_ID: "x",
    };
    const items = await fleet.ok(["send", "cli/a", "hi", "--follow"], { env });
    const [own, assumed, refusal] = items.flatMap(({ value }) => value?.event ?? []);
    assertEquals(
      [own.agent_instance_hierarchy, own.id, own.source, own.parent_id, own.locator],
      ["cli/a", "cli/a", "session", null, "agent-session:ai-agent:unknown"],
    );
    assertEquals([assumed.agent_instance_hierarchy, refusal.code], ["cli/a/b", "not_permitted"]);
    assertEquals(items.findLast(({ value }) => value?.type === "Text").value.text, "3");
  },
);

fleetTest("a setting moves nobody's address, and reaches their agents", async (fleet) => {
  const settings = { CLAUDE_CODE_SSE_PORT: "4711", CLAUDE_CODE_ATTRIBUTION_HEADER: "0" };
  const unknown = { ...settings, CLAUDE_CODE_NOVEL: "x", CODEX_NOVEL: "y" };
  const script = "env | grep -E '^(CLAUDE|CODEX)' | sort";
  const items = await fleet.ok(["spawn", "a", "go", "--wait", "--", "sh", "-c", script], {
    env: { ...unknown, CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR: "4" },
  });
  assertEquals(items[0].agent_instance_hierarchy, "cli/a");
  assertEquals(
    items.at(-1).text.split("\n"),
    Object.entries(unknown).map((entry) => entry.join("=")).sort(),
  );
  // The guard does not trust a name that it does not know.
  await fleet.fails(["limits", "set", "depth=9"], 3, "person_required", { env: unknown });
  await fleet.ok(["limits", "set", "depth=9"], { env: settings });
});
