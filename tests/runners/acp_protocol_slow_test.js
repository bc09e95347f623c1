// The parts of the protocol that only a scripted agent shows on demand.
import { assert, assertEquals, assertMatch } from "@std/assert";
import { chunk, heard, spawnAcp } from "../support/acp_fleet.js";
import { fleetTest, ofType, until } from "../support/fleet.js";
import { ask } from "../support/model_fleet.js";

const methods = (fleet) => heard(fleet).map(({ method }) => method);
const updates = [chunk("Done.")];

fleetTest(
  "acp: an agent is logged in by its one method, or by the one that is named",
  async (fleet) => {
    const [key, web] = ["key", "web"].map((id) => ({ id, name: id }));
    await spawnAcp(fleet, { updates, authMethods: [{ ...web, type: "terminal" }, key] });
    assertEquals(await ask(fleet, "a", "go"), "Done.");
    assertEquals(methods(fleet), [
      "initialize",
      "session/new",
      "authenticate",
      "session/new",
      "session/prompt",
    ]);

    await spawnAcp(fleet, { updates, authMethods: [key, web] }, [], "b");
    const { message } = await fleet.fails(["send", "b", "go", "--wait"], 1, "agent_halted");
    assertMatch(message, /ROUSE_ACP_AUTH=METHOD, one of key, web/);
    await fleet.ok(["update", "b", "--env", "ROUSE_ACP_AUTH=web"]);
    await fleet.ok(["resume", "b"]);
    await fleet.ok(["wait"]);
    const logins = heard(fleet).filter(({ method }) => method === "authenticate");
    assertEquals(logins.map(({ params }) => params.methodId), ["key", "web"]);
  },
);

fleetTest("acp: a stop cancels the prompt first, and its end_turn is no receipt", async (fleet) => {
  await spawnAcp(fleet, { updates, hangs: true });
  await fleet.ok(["send", "a", "go"]);
  await until(() => fleet.read("heard.jsonl")?.includes("session/prompt"));
  await fleet.ok(["stop", "a"]);
  assertEquals(heard(fleet).at(-1), {
    jsonrpc: "2.0",
    method: "session/cancel",
    params: { sessionId: "s1" },
  });
  assertEquals((await fleet.mail("a")).map(({ state }) => state), ["pending"]);
});

fleetTest("acp: a locked database is not a lost conversation", async (fleet) => {
  const capabilities = { loadSession: true };
  const error = {
    code: -32603,
    message: "Internal error",
    data: { details: "database is locked" },
  };
  await spawnAcp(fleet, { capabilities, replies: { "session/load": { error } } }, [
    "--continuation=s1",
  ]);
  await fleet.ok(["send", "a", "go"]);
  const { outcome, reason } = await until(async () => (await fleet.agent("a")).last_turn);
  assertEquals(outcome, "deferred");
  assertMatch(reason, /database is locked/);
  await until(() => methods(fleet).filter((method) => method === "session/load").length > 1);
  assertEquals((await fleet.agent("a")).continuation, "s1");
});

fleetTest(
  "acp: spawn says what a level rests on, and a write without leave blocks",
  async (fleet) => {
    const call = { toolCallId: "t", title: "Write", kind: "edit", locations: [{ path: "a.txt" }] };
    const script = {
      updates: [{ sessionUpdate: "tool_call", ...call, status: "completed" }, ...updates],
    };
    const warnings = async (name, level) =>
      ofType(await spawnAcp(fleet, script, [`--permissions=${level}`], name), "error").map((
        { code },
      ) => code);
    assertEquals(await warnings("a", "read-only"), ["permissions_not_enforced"]);
    assertEquals(await warnings("b", "full"), []);

    const { message } = await fleet.fails(["send", "a", "go", "--wait"], 1, "agent_halted");
    assertMatch(message, /wrote without permission \(Write: a\.txt\)/);
    assertEquals([(await fleet.agent("a")).pending, await ask(fleet, "b", "go")], [1, "Done."]);
  },
);

fleetTest("acp: an internal error is judged by its details", async (fleet) => {
  const error = {
    code: -32603,
    message: "Internal error",
    data: { details: "401 Incorrect API key" },
  };
  await spawnAcp(fleet, { replies: { "session/prompt": { error } } });
  const { message } = await fleet.fails(["send", "a", "go", "--wait"], 1, "agent_halted");
  assert(message.includes("refused the login"), message);
});
