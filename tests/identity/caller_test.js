import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import * as fc from "fast-check";
import { createHash } from "node:crypto";
import { resolveCaller } from "../../lib/identity/caller.ts";
import { identify } from "../../lib/identity/identity.ts";
import { isSegment } from "../../schemas/address.ts";
import { RouseError } from "../../schemas/error.ts";

const hex8 = (text) => createHash("sha256").update(text).digest("hex").slice(0, 8);
const CODEX = { CODEX_THREAD_ID: "thread-1" };
const TURN = { ROUSE_AGENT: "cli/lead", ROUSE_TURN: "t7", AI_AGENT: "rouse" };
const { id: FINGERPRINT } = await identify({});

Deno.test("the caller's address follows from its environment and --as", async () => {
  for (
    const [env, as, address] of [
      [{}, undefined, "cli"],
      [{ ROUSE_AGENT: " ", AGENT_ID: "" }, undefined, "cli"],
      [{ AGENT_PARENT_ID: "p", CLAUDE_SESSION_ID: "s" }, undefined, "cli"],
      [{ ROUSE_AGENT: "ci" }, undefined, "cli/ci"],
      [{ ...TURN, ...CODEX }, undefined, "cli/lead"],
      [CODEX, undefined, `cli/codex-${hex8("thread-1")}`],
      [{ GEMINI_CLI: "1" }, undefined, `cli/gemini-cli-${hex8(FINGERPRINT)}`],
      [{ AGENT_ID: "x" }, undefined, "cli/x"],
      [{ ...CODEX, AGENT_ID: "x" }, undefined, `cli/codex-${hex8("thread-1")}/x`],
      [{ ...TURN, AGENT_ID: "x" }, undefined, "cli/lead/x"],
      [{}, "ci", "cli/ci"],
      [{ ...CODEX, AGENT_ID: "x" }, "cli/shop", "cli/shop"],
      [CODEX, "cli", "cli"],
      [{ ROUSE_AGENT: "shop" }, "ci", "cli/ci"],
      [TURN, "helper", "cli/lead/helper"],
      [TURN, ".", "cli/lead"],
      [TURN, "cli/lead/a/b", "cli/lead/a/b"],
    ]
  ) assertEquals((await resolveCaller(env, as)).address, address, JSON.stringify([env, as]));
});

Deno.test("--as changes the address alone: the session, its stamp and the turn stay", async () => {
  const { session, locator, turn } = await resolveCaller({ ...TURN, ...CODEX }, "helper");
  assertEquals([session.host, locator, turn], ["codex", "agent-session:codex:thread-1", "t7"]);
  assertEquals(await resolveCaller({}, "ci"), {
    address: "cli/ci",
    session: null,
    locator: null,
    turn: null,
  });
});

Deno.test("a bad address is bad input, and leaving a turn's subtree is refused", async () => {
  for (
    const [env, as, status, part] of [
      [TURN, "..", 3, "Cannot act as cli inside"],
      [TURN, "cli", 3, "Cannot act as cli inside"],
      [TURN, "../lead2", 3, "Cannot act as cli/lead2"],
      [TURN, "cli/leader", 3, "Cannot act as cli/leader"],
      [{}, "a b", 2, "--as: "],
      [{}, "", 2, "--as: "],
      [{}, "..", 2, "--as: "],
      [{ ROUSE_AGENT: "-x" }, undefined, 2, "ROUSE_AGENT: "],
      [{ ROUSE_AGENT: "a/".repeat(14) + "a", AGENT_ID: "x" }, undefined, 2, "AGENT_ID: "],
    ]
  ) {
    const error = await assertRejects(() => resolveCaller(env, as), RouseError, part);
    assertEquals(error.status, status, error.message);
  }
});

async function segmentOf(id) {
  const [root, segment, ...more] = (await resolveCaller({ AGENT_ID: id })).address.split("/");
  assert(root === "cli" && isSegment(segment) && more.length === 0, `${id} gave ${segment}`);
  return segment;
}

Deno.test("ids that differ never share a segment, however alike they are made", async () => {
  const long = "x".repeat(64);
  const ids = ["a b", "a/b", "a:b", "a_b", "é", "è", ".", "..", "-a", "_a", "cli", "cli/a"];
  ids.push(long, `${long}1`, `${long}2`, await segmentOf("a b"));
  assertEquals(new Set(await Promise.all(ids.map(segmentOf))).size, ids.length);
  assertMatch(await segmentOf("code review #2"), /^code_review_2--[0-9a-f]{16}$/);
  assertEquals(await segmentOf(long), long);

  const id = fc.string({ unit: "grapheme", maxLength: 80, size: "max" }).filter((s) => s.trim());
  await fc.assert(
    fc.asyncProperty(id, async (a) => await segmentOf(a) !== await segmentOf(`${a}?`)),
    { seed: 5, numRuns: 200 },
  );
});

Deno.test("the id and the parent's id come from the best source that is set", async () => {
  const all = { ...CODEX, CLAUDE_SESSION_ID: "c", ROUSE_AGENT: "cli/a" };
  for (
    const [env, ...expected] of [
      [{}, FINGERPRINT, "fingerprint", null, null],
      [{ GEMINI_CLI: "1" }, FINGERPRINT, "fingerprint", null, null],
      [
        { AGENT_ID: " ", CLAUDE_SESSION_ID: "", AGENT_PARENT_ID: "\t" },
        FINGERPRINT,
        "fingerprint",
        null,
        null,
      ],
      [CODEX, "thread-1", "session", null, null],
      [{ ...CODEX, CLAUDE_SESSION_ID: "c" }, "c", "session", null, null],
      [all, "cli/a", "session", null, null],
      [{ ...all, AGENT_ID: "x y" }, "x y", "explicit", "cli/a", "inferred"],
      [{ AGENT_ID: "x" }, "x", "explicit", FINGERPRINT, "inferred"],
      [{ ...CODEX, AGENT_ID: "thread-1" }, "thread-1", "explicit", null, null],
      [{ ...CODEX, AGENT_ID: "x", AGENT_PARENT_ID: "p" }, "x", "explicit", "p", "explicit"],
      [{ ...CODEX, AGENT_PARENT_ID: "p" }, "thread-1", "session", "p", "explicit"],
    ]
  ) {
    const { id, source, parent_id, parent_source } = await identify(env);
    assertEquals([id, source, parent_id, parent_source], expected, JSON.stringify(env));
  }
});
