import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { fleetTest, MARKER, types } from "../support/fleet.js";

fleetTest(
  "bad input gives one error item that names the cause, and stores nothing",
  async (fleet) => {
    await fleet.spawn("team/tester", "cat");
    for (
      const [args, code, says] of [
        [["delivr"], "unknown_command", 'Did you mean "deliver"?'],
        [["deliver", "--strem"], "unknown_flag", 'Did you mean "--stream"?'],
        [["send", "team/tester", "-rf"], "unknown_flag", "--simple"],
        [["send", "team/tester", "two", "words"], "bad_usage", "Quote text"],
        [["deliver", "--dangerous-advanced", "{"], "bad_json", "--dangerous-advanced"],
        [["deliver", "--request", '{"onyl":[]}'], "bad_request", 'Did you mean "only"?'],
        [["ls", "--timeout", "soon"], "bad_request", "--timeout must be a duration"],
        [["send", "../x", "x"], "bad_address", 'above "cli"'],
        [["send", "tester", "x"], "unknown_agent", "cli/team/tester"],
        [["send", "team/tester", ""], "empty_text", "empty"],
        [["send", "team/tester", "x", "--file", "f"], "bad_request", "given twice"],
        [["send", "team/tester", "--file", "nope"], "unreadable_file", fleet.path("nope")],
        [["send", "team/tester", "--file", "/dev/zero"], "too_large", "4 MiB"],
        [["spawn", "b", "x", "--", "no-such-program"], "missing_program", "no-such-program"],
      ]
    ) {
      const { code: status, items, stderr } = await fleet.run(args);
      assertEquals([status, items.length, items[0].code, items[0].fatal], [2, 1, code, true]);
      assertStringIncludes(items[0].message, says);
      assertEquals(stderr, `rouse: ${items[0].message}\n`);
    }
    assertEquals(await fleet.mail(), []);
    assertEquals((await fleet.ok(["ls"])).length, 1);
  },
);

fleetTest("the state directory is private, and a lack of one is named", async (fleet) => {
  const send = ["enqueue", "cli", "x"];
  await fleet.ok(send, { env: { ROUSE_HOME: " ", XDG_STATE_HOME: "relative" } });
  assertEquals(Deno.statSync(`${fleet.root}/.local/state/rouse`).mode & 0o777, 0o700);
  const env = { ROUSE_HOME: `${fleet.write("file")}/below` };
  assertStringIncludes(
    (await fleet.fails(send, 1, "state_dir_unwritable", { env })).message,
    "ROUSE_HOME",
  );
  await fleet.fails(send, 1, "no_state_dir", { env: { ROUSE_HOME: undefined, HOME: undefined } });
});

fleetTest("--request stands for the arguments, with or without the command", async (fleet) => {
  await fleet.spawn("a", "echo hi");
  await fleet.ok(["--request", '{"path_type":"agents/enqueue","to":"a","text":"x"}']);
  const request = JSON.stringify({
    path_type: "agents/queue/deliver",
    dangerous_advanced: { stream_spawns: true },
    jq: null,
  });
  await fleet.fails(["ls", "--request", request], 2, "bad_request");
  await fleet.fails(["deliver", "--watch", "--request", request], 2, "bad_usage");
  assertEquals(types(await fleet.ok(["deliver", "--request", request])), [
    "AgentSpawned",
    MARKER,
    "Value",
    "Value",
    "Value",
  ]);
});

fleetTest("--jq runs on each item, and error items pass it by", async (fleet) => {
  await fleet.spawn("a", `echo one; echo '{"n":12345678901234567890}'`);
  await fleet.fails(["enqueue", "a", "never", "--jq", ".["], 2, "bad_jq");
  assertEquals(
    await fleet.ok(["enqueue", "a", "x", "--jq", ".id, env.WHO"], { env: { WHO: "me" } }),
    [
      ["1", "me"],
    ],
  );
  // It fails on the marker, which is dropped, and on TurnStarted, which is reported.
  const filter = '.value | if .message_ids then error("no") else .text // .event.n end';
  const { code, stdout } = await fleet.run(["deliver", "--stream", "--jq", filter, "--raw"]);
  const [error, ...rest] = stdout.split("\n");
  assertEquals([code, JSON.parse(error).code, JSON.parse(error).fatal], [1, "jq_failed", false]);
  assertEquals(rest, ["one", "12345678901234567890", ""]);
  await fleet.fails(["send", "nobody", "x", "--jq", "empty"], 2, "unknown_agent");
});

fleetTest("help, the version and the schemas need no store", async (fleet) => {
  assertStringIncludes((await fleet.run(["--help"])).stdout, "agents queue deliver (deliver)");
  assertMatch((await fleet.run(["ls", "--version"])).stdout, /^rouse \d+\.\d+\.\d+\n$/);
  const [request] = await fleet.ok(["deliver", "request-schema"]);
  assertEquals(request.properties.path_type.const, "agents/queue/deliver");
  const [response] = await fleet.ok(["deliver", "response-schema"]);
  assertEquals(response.$defs.Value.properties.value.$ref, "#/$defs/Item");
  assert(response.$defs.Item.anyOf.some(({ $ref }) => $ref === "#/$defs/Value"));
  assertEquals([...Deno.readDirSync(fleet.root)].map(({ name }) => name), ["work"]);
});
