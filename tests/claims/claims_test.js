import { assertEquals, assertStringIncludes } from "@std/assert";
import { gatherEvidence, isProvablyGone } from "../../lib/identity/ancestor.ts";
import { waitForLock } from "../../lib/process/lock.ts";
import { execute } from "../../mod.ts";
import { awaitFile, fleetTest, until } from "../support/fleet.js";
import { underHost } from "../support/session_host.js";

const ONE = { CODEX_THREAD_ID: "one" };
const TWO = { CODEX_THREAD_ID: "two" };

/** Runs a claims command in this process. Gives the paths that it printed, or its error's code. */
async function claims(fleet, env, verb, paths, more = {}) {
  const request = { path_type: `claims/${verb}`, paths, ...more };
  const options = { env: { ...fleet.env, ...env }, cwd: fleet.dir };
  const items = await Array.fromAsync(execute(request, options));
  return items.map((item) => item.code ?? item.path.slice(fleet.dir.length + 1)).join(" ");
}

fleetTest(
  "a claim keeps others out until the next command of its session releases it",
  async (fleet) => {
    const [claim] = await fleet.ok(["claims", "acquire", "src"], { env: ONE });
    assertEquals([claim.path, claim.holder_id], [fleet.path("src"), "one"]);
    const args = ["claims", "acquire", "docs", "src/*.ts"];
    const conflict = await fleet.fails(args, 1, "claim_conflict", { env: TWO });
    assertStringIncludes(conflict.message, `${claim.agent_instance_hierarchy} (id one)`);
    await fleet.fails(["claims", "release", "src"], 3, "not_permitted", { env: TWO });
    assertEquals(await fleet.ok(["claims", "list"]), [claim]);
    assertEquals(await fleet.ok(["claims", "release", fleet.path("src")], { env: ONE, cwd: "/" }), [
      { ...claim, type: "ClaimReleased" },
    ]);
    assertEquals((await fleet.ok(args, { env: TWO })).length, 2);
  },
);

fleetTest("of 20 racing claimers, one wins", async (fleet) => {
  const results = await Promise.all(
    Array.from(
      { length: 20 },
      (_, n) =>
        fleet.run(["claims", "acquire", `own/${n}`, n % 2 ? "src" : "src/**/*.ts"], {
          env: { ...ONE, AGENT_ID: `racer${n}` },
        }),
    ),
  );
  const [winner, ...losers] = results.sort((a, b) => a.code - b.code);
  assertEquals(
    losers.map(({ code, items }) => [code, items[0].code, items[0].agent_instance_hierarchy]),
    Array(19).fill([1, "claim_conflict", winner.items[0].agent_instance_hierarchy]),
  );
  assertEquals(await fleet.ok(["claims", "list"]), winner.items);
});

fleetTest("who may claim inside whose claim", async (fleet) => {
  const sub = (env, id) => ({ ...env, AGENT_ID: id });
  const turn = (agent) => ({ ROUSE_AGENT: agent, ROUSE_TURN: "t" });
  for (
    const [who, holder, claimant, allowed] of [
      ["the same session", ONE, ONE, true],
      ["another session", ONE, TWO, false],
      ["a sub-agent", ONE, sub(ONE, "a"), true],
      ["another session's sub-agent", ONE, sub(TWO, "a"), false],
      ["a sibling", sub(ONE, "a"), sub(ONE, "b"), false],
      ["a namesake in another session", sub(ONE, "a"), sub(TWO, "a"), false],
      ["the parent", sub(ONE, "a"), ONE, false],
      ["a declared child", sub(ONE, "a"), { ...sub(ONE, "b"), AGENT_PARENT_ID: "a" }, true],
      ["a descendant", turn("cli/a"), turn("cli/a/b/c"), true],
      ["a look-alike", turn("cli/a"), turn("cli/ab"), false],
      ["an agent in a person's", {}, turn("cli/a"), false],
      ["a person's sub-agent", {}, sub({}, "a"), true],
      ["another id at the root", { CLAUDE_SESSION_ID: "1" }, { CLAUDE_SESSION_ID: "2" }, false],
    ]
  ) {
    assertEquals(await claims(fleet, holder, "acquire", ["src"]), "src");
    const outcome = await claims(fleet, claimant, "acquire", ["src/a.ts"]);
    assertEquals(outcome, allowed ? "src/a.ts" : "claim_conflict", who);
    await claims(fleet, {}, "release", ["/"], { force: true });
  }
});

fleetTest(
  "claims are taken and released as a whole, and never around a parent's",
  async (fleet) => {
    const [a, b] = ["a", "b"].map((id) => ({ ...ONE, AGENT_ID: id }));
    for (
      const [env, verb, paths, expected] of [
        [ONE, "acquire", ["src", "./src", "docs/*.md"], "src docs/*.md"],
        [a, "acquire", ["docs"], "claim_conflict"],
        [a, "acquire", ["src/a", "docs/a.md"], "src/a docs/a.md"],
        [b, "acquire", ["src/b", "src/a/x.ts"], "claim_conflict"],
        [ONE, "acquire", ["src"], "src"],
        [ONE, "acquire", ["src/a/x.ts"], "claim_conflict"],
        [b, "list", [], "docs/*.md src/a docs/a.md src"],
        [b, "list", ["src/b"], "src"],
        [a, "release", ["src/a", "typo"], "unknown_claim"],
        [a, "release", ["src/a/x.ts"], "unknown_claim"],
        [a, "release", ["src"], "src/a"],
        [ONE, "release", [], "docs/*.md src"],
        [ONE, "release", [], ""],
        [b, "list", [], "docs/a.md"],
        [b, "acquire", [], "bad_request"],
        [b, "acquire", [""], "bad_request"],
      ]
    ) assertEquals(await claims(fleet, env, verb, paths), expected, `${verb} ${paths}`);
  },
);

fleetTest("only a person may break a claim", async (fleet) => {
  await claims(fleet, ONE, "acquire", ["src", "docs"]);
  const args = ["claims", "release", "--force", "src/a.ts"];
  await fleet.fails([...args, "--as", "cli"], 3, "person_required", { env: TWO });
  assertEquals(await claims(fleet, {}, "release", [], { force: true }), "bad_request");
  assertEquals((await fleet.ok(args)).map(({ path }) => path), [fleet.path("src")]);
  assertEquals(await claims(fleet, {}, "list"), "docs");
});

fleetTest("a claim outlasts its shell, and ends with its session", async (fleet) => {
  const script = `sh -c 'rouse claims acquire src; :'; touch claimed; ${awaitFile("never")}`;
  const host = underHost(fleet, ["claims", "acquire"], script, ONE);
  await until(() => fleet.read("claimed") !== null);
  assertEquals(await claims(fleet, TWO, "acquire", ["src"]), "claim_conflict");
  host.kill();
  await host.child.status;
  assertEquals(await claims(fleet, TWO, "list"), "");
  assertEquals(await claims(fleet, TWO, "acquire", ["src"]), "src");
});

Deno.test("a holder counts as gone only on proof", () => {
  const live = gatherEvidence();
  const reused = { ...live, started: "another time" };
  for (
    const [evidence, gone] of [
      [live, false],
      [{ ...reused, lasting: true }, true],
      [{ ...reused, lasting: false }, false],
      [{ ...reused, host: "elsewhere" }, false],
      [{ ...reused, pid_namespace: "pid:[1]" }, false],
      // An earlier sandbox, whose namespace had the number that ours has now.
      [{ ...reused, pid_namespace: `${live.pid_namespace?.split("@")[0]}@earlier` }, false],
      [{ ...live, pid_namespace: "pid:[1]", boot: "an earlier one" }, live.boot !== null],
    ]
  ) assertEquals(isProvablyGone(evidence), gone, JSON.stringify(evidence));
});

fleetTest("an agent's claims last between turns, until it is removed", async (fleet) => {
  await fleet.spawn("a", "rouse claims acquire src && AGENT_ID=x rouse claims acquire src/x");
  await fleet.spawn("a2", "true");
  await fleet.ok(["send", "a", "go", "--wait"]);
  const script = "rouse claims acquire a2 --as a2; rouse claims acquire ci --as ci";
  assertEquals((await underHost(fleet, ["claims", "acquire"], script).done).items.length, 2);
  await fleet.quiet();
  assertEquals(await claims(fleet, {}, "list"), "src src/x a2");
  await fleet.ok(["remove", "a"]);
  assertEquals(await claims(fleet, {}, "list"), "a2");
});

fleetTest("--timeout ends the wait for a claimer that is stuck", async (fleet) => {
  using _lock = await waitForLock(`${fleet.home}/claims.lock`);
  assertEquals(await claims(fleet, ONE, "acquire", ["src"], { timeout: "50ms" }), "timeout");
  assertEquals(await claims(fleet, ONE, "list"), "");
});

fleetTest("a damaged claims file is named and left alone", async (fleet) => {
  await claims(fleet, ONE, "acquire", ["src"]);
  const file = `${fleet.home}/claims.ndjson`;
  const sound = Deno.readTextFileSync(file);
  for (const line of ['{"path":"/a"}', '{"holder":{"agent":"cli/a"}}']) {
    Deno.writeTextFileSync(file, sound + line);
    const { message } = await fleet.fails(["claims", "acquire", "docs"], 1, "claims_damaged");
    assertStringIncludes(message, `Line 2 of ${file}`);
    assertEquals(Deno.readTextFileSync(file), sound + line);
  }
});
