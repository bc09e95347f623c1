import { assert, assertEquals, assertThrows } from "@std/assert";
import { parseInvocation } from "../../lib/cli/parse.ts";
import { TABLE } from "../../lib/cli/table.ts";
import { loadCommand } from "../../lib/requests/command.ts";
import { execute, schemas } from "../../mod.ts";
import { RouseError } from "../../schemas/error.ts";
import { fleetTest } from "../support/fleet.js";

const path = "agents/spawn";
const named = { path, command: await loadCommand(TABLE, path) };

Deno.test("text stays text, wherever it stands on a command line", () => {
  for (
    const [args, fields] of [
      [["007", "1e3"], { name: "007", text: "1e3" }],
      [["a", "--wait", "true"], { name: "a", wait: true, text: "true" }],
      [["a", "--no-notify", "false"], { name: "a", notify: false, text: "false" }],
      [["a", "- item"], { name: "a", text: "- item" }],
      [["a", "-5"], { name: "a", text: "-5" }],
      [["a", ""], { name: "a", text: "" }],
      [["a", "--simple", "--wait"], { name: "a", simple: "--wait" }],
      [["a", "--simple", "--", "--", "-x"], { name: "a", simple: "--", command: ["-x"] }],
      [["a", "--simple=x=\ny"], { name: "a", simple: "x=\ny" }],
      [["--model", "", "a", "--env-file="], { name: "a", model: "", env_file: "" }],
      [["a", "--env", "A=1", "--env=B=2"], { name: "a", env: ["A=1", "B=2"] }],
      [["a", "--batch-size", "2", "--batch-size=2"], { name: "a", batch_size: 2 }],
    ]
  ) assertEquals(parseInvocation(args, named).request, { path_type: path, ...fields });
  assertEquals(["-h", "-V"].map((it) => parseInvocation([it], named).show), ["help", "version"]);
});

Deno.test("a flag that cannot be read is refused by its name", () => {
  for (
    const [args, says] of [
      [["--key"], "--key needs a value"],
      [["--wait=no"], "--wait takes no value"],
      [["--no-wait=1"], "--no-wait takes no value"],
      [["--wait", "--no-wait"], "--wait is given twice"],
      [["--key", "a", "--key", "b"], "--key is given twice"],
      [["--no-key", "a"], "no flag --no-key"],
      [["--constructor=1"], "no flag --constructor"],
      [["-hello"], "no flag -hello"],
    ]
  ) assertThrows(() => parseInvocation(["a", ...args], named), RouseError, says);
});

fleetTest("a path_type of any shape is a bad request", async (fleet) => {
  for (const path_type of [{ toString: 1 }, ["whoami"], null, 1]) {
    await fleet.fails(["--request", JSON.stringify({ path_type })], 2, "bad_request");
  }
});

fleetTest("text that the library yields fits the command's response schema", async (fleet) => {
  await fleet.spawn("a", "true");
  for (
    const request of [{ path_type: "top", once: true }, { path_type: "completions", shell: "zsh" }]
  ) {
    const items = await Array.fromAsync(execute(request, { env: fleet.env }));
    assertEquals(items.map((item) => typeof item), ["string"]);
    assert(schemas[request.path_type].response.safeParse(items[0]).success);
  }
});
