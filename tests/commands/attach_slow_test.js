import { assertEquals, assertMatch } from "@std/assert";
import { findProgram } from "../../lib/process/programs.ts";
import { allAndAny, awaitFile, fleetTest, PATH, ROUSE, types, until } from "../support/fleet.js";
import { ask, modelTest, spawnModel } from "../support/model_fleet.js";

const options = { ignore: !findProgram("tmux", PATH, "/") };
const ID = "11111111-1111-4111-8111-111111111111";

/** Runs `rouse attach a` in a terminal of its own, which stays open afterwards. */
async function attach(fleet) {
  const tmux = async (...args) => {
    const program = ["tmux", "-f", "/dev/null", "-S", `${fleet.root}/tmux`];
    return (await fleet.run(args, { program, parse: false })).stdout;
  };
  const script = `"$0" attach a; echo "status $?"; exec sleep 600`;
  await tmux("new-session", "-d", "-x", "120", "-y", "50", "sh", "-c", script, ROUSE);
  const screen = () => tmux("capture-pane", "-p");
  const shows = (text) =>
    until(async () => (await screen()).includes(text)).catch(async () => {
      throw new Error(`"${text}" is not on the screen:\n${await screen()}`);
    });
  /** Gemini CLI and Codex take an Enter that closely follows other keys for part of a paste. */
  const enter = async (text, taken) => {
    await tmux("send-keys", "-l", text);
    await shows(text);
    await until(async () => {
      await new Promise((resolve) => setTimeout(resolve, 300));
      return await taken() || void await tmux("send-keys", "Enter");
    });
  };
  return { tmux, screen, shows, enter };
}

for (const [runner, leave] of [["claude", "/exit"], ["codex", "/quit"], ["gemini", "/quit"]]) {
  modelTest(
    `${runner}: a person takes over, and mail waits until they leave`,
    async (fleet, model) => {
      await spawnModel(fleet, "a", runner);
      model.script({ say: "first answer" }, { say: "said to the person" });
      await ask(fleet, "a", "first mail");
      const terminal = await attach(fleet);
      await terminal.shows("first answer");

      assertEquals(types(await fleet.ok(["send", "a", "second mail"])), ["Queued", "AgentActive"]);
      await terminal.enter("typed by hand", () => model.requests.length > 1);
      await terminal.shows("said to the person");
      const { state, waiting, pending } = await fleet.agent("a");
      assertEquals([state, waiting.reason, pending], ["waiting", "person", 1]);

      await terminal.enter(leave, async () => (await terminal.screen()).includes("status "));
      await terminal.shows("status 0");
      await until(async () => allAndAny(await fleet.mail("a"), ({ state }) => state === "done"));
      assertMatch(model.requests.at(-1).transcript, /first mail[^]*typed by hand[^]*second mail/);
    },
    options,
  );
}

/** An agent whose CLI stays while `leave` is missing if interactive, or `finish` if headless. */
async function spawnStandIn(fleet, flags = ["--continuation", ID]) {
  const script = `#!/bin/sh
case $1 in
  --print) ${
    awaitFile("finish")
  }; echo turn >> order; echo '{"type":"result","subtype":"success"}' ;;
  *) echo $PPID > parent; echo opened; ${awaitFile("leave")}; echo person >> order ;;
esac`;
  await spawnModel(fleet, "a", "claude", [
    "--program",
    fleet.write("cli", script, 0o755),
    ...flags,
  ]);
}

fleetTest(
  "attach waits for a running turn, and closing its terminal delivers the mail",
  async (fleet) => {
    await spawnStandIn(fleet);
    await fleet.ok(["send", "a", "one"]);
    const terminal = await attach(fleet);
    await terminal.shows("Waiting until cli/a is free");
    assertEquals(fleet.read("parent"), null);
    fleet.write("finish");
    await terminal.shows("opened");
    await fleet.ok(["send", "a", "two"]);
    await terminal.tmux("kill-server");
    await fleet.quiet();
    assertEquals(fleet.read("order"), "turn\nturn\n");
  },
  options,
);

fleetTest("if attach is killed, no turn runs beside the CLI that it opened", async (fleet) => {
  await spawnStandIn(fleet);
  fleet.write("finish");
  await (await attach(fleet)).shows("opened");
  Deno.kill(+fleet.read("parent"), "SIGKILL");
  await fleet.ok(["enqueue", "a", "one"]);
  const waiting = fleet.start(["wait"]);
  await until(async () => /still has the conversation open/.test((await fleet.agent("a")).reason));
  fleet.write("leave");
  assertEquals((await waiting.done).code, 0);
  assertEquals(fleet.read("order"), "person\nturn\n");
}, options);

for (const flags of [[], ["--continuation=--dangerous"]]) {
  fleetTest(`attach needs a conversation, not ${flags[0] ?? "none"}`, async (fleet) => {
    await spawnStandIn(fleet, flags);
    await (await attach(fleet)).shows("no_conversation");
    assertEquals(fleet.read("parent"), null);
  }, options);
}
