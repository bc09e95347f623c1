import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { parse } from "@decimalturn/toml-patch";
import { dirname, join } from "@std/path";
import { fleetTest, ofType, PATH, ROUSE, types } from "../support/fleet.js";

function put(fleet, name, content) {
  const path = join(fleet.root, name);
  Deno.mkdirSync(dirname(path), { recursive: true });
  if (typeof content === "string") Deno.writeTextFileSync(path, content);
  else Deno.writeFileSync(path, content);
  return path;
}
const get = (fleet, name) =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(Deno.readFileSync(join(fleet.root, name)));
const changes = (items) => [...new Set(ofType(items, "Setting").map(({ change }) => change))];

const USERS_OWN = {
  claude: {
    ".claude.json": '{"numStartups":12345678901234567890,"mcpServers":{"db":{"command":"db"}}}',
    ".claude/settings.json": '\ufeff{\r\n\t"hooks": {\r\n\t\t"UserPromptSubmit": [\r\n\t\t\t' +
      '{ "hooks": [{ "type": "command", "command": "mine" }] }\r\n\t\t]\r\n\t}\r\n}\r\n',
  },
  codex: {
    ".codex/config.toml": '# mine\nnote = """\n[mcp_servers.rouse]\n"""\n\n[mcp_servers.db]\n' +
      'args = [\n  "]", # why\n]\nenv.TOKEN = "hush"\n',
    ".codex/hooks.json": "{}\n",
  },
  gemini: {
    ".gemini/settings.json": '// mine\n{\n    /* dark */ "ui": { "theme": "a//b" } // last\n}\n',
  },
};

for (const [host, files] of Object.entries(USERS_OWN)) {
  fleetTest(`install ${host} can be shown, repeated, renamed and undone`, async (fleet) => {
    const now = () => Object.fromEntries(Object.keys(files).map((it) => [it, get(fleet, it)]));
    for (const [name, text] of Object.entries(files)) put(fleet, name, text);
    fleet.env.ANTHROPIC_API_KEY = "a-secret";
    const shown = await fleet.ok(["install", host, "--as", "first", "--dry-run"]);
    assertEquals([changes(shown), now()], [["add"], files]);

    const done = await fleet.ok(["install", host, "--as", "first"]);
    assertEquals(ofType(done, "Setting"), shown);
    assertEquals(ofType(done, "SettingsSaved").length, Object.keys(files).length);
    const installed = now();
    assert(!/a-secret|hush/.test(JSON.stringify(done)));
    assert(!JSON.stringify(installed).includes("a-secret"));
    const again = await fleet.ok(["install", host, "--as", "first"]);
    assertEquals([changes(again), ofType(again, "SettingsSaved"), now()], [
      ["none"],
      [],
      installed,
    ]);

    await fleet.ok(["install", host, "--as", "other"]);
    assertEquals(JSON.stringify(now()), JSON.stringify(installed).replaceAll("/first", "/other"));
    assertEquals(changes(await fleet.ok(["install", host, "--remove"])), ["remove"]);
    assertEquals(now(), files);
  });
}

fleetTest("install writes through a link, and keeps what was added to its entry", async (fleet) => {
  const real = put(fleet, "dotfiles/gemini.json", '{"mcpServers":{"rouse":{"trust":true}}}');
  Deno.chmodSync(real, 0o640);
  Deno.mkdirSync(join(fleet.root, "elsewhere/.gemini"), { recursive: true });
  const link = join(fleet.root, "elsewhere/.gemini/settings.json");
  Deno.symlinkSync("../../dotfiles/gemini.json", link);
  const bin = dirname(put(fleet, "it's bin/readme", ""));
  Deno.symlinkSync(ROUSE, join(bin, "rouse"));
  const env = { GEMINI_CLI_HOME: join(fleet.root, "elsewhere"), PATH: `${bin}:${PATH}` };
  await fleet.ok(["install", "gemini"], { env });

  assertEquals([Deno.lstatSync(link).isSymlink, Deno.statSync(real).mode & 0o777], [true, 0o640]);
  const { mcpServers: { rouse }, hooks } = JSON.parse(Deno.readTextFileSync(real));
  assertEquals([rouse.trust, rouse.command, rouse.args], [true, join(bin, "rouse"), ["mcp"]]);
  const run = (input) =>
    fleet.run(["-c", hooks.AfterTool[0].hooks[0].command], {
      program: ["sh"],
      input,
      parse: false,
    });
  assertEquals((await run('{"hook_event_name":"AfterTool","session_id":"s"}')).code, 0);
  // Never 2, with which a host drops the prompt.
  assertEquals((await run("")).code, 1);
});

fleetTest("install changes no file if it cannot read one, and names the fault", async (fleet) => {
  const faults = [
    ["claude", ".claude/settings.json", '{\n"a": 1,\n,}', /line 3 is not JSON/],
    ["claude", ".claude/settings.json", '{"hooks": []}', /hooks should be an object/],
    ["claude", ".claude/settings.json", Uint8Array.of(255, 254, 123, 0, 125, 0), /not UTF-8/],
    ["codex", ".codex/config.toml", 'a = "open\n', /line 1 is not TOML/],
    ["codex", ".codex/config.toml", "\nmcp_servers = 1", /mcp_servers should be a table/],
    [
      "codex",
      ".codex/config.toml",
      'key = "hush"\nkey = "hush"',
      /^(?!.*hush).*line 2 is not TOML/s,
    ],
  ];
  for (const [host, name, content, cause] of faults) {
    const path = put(fleet, name, content);
    const { message } = await fleet.fails(["install", host], 2, "bad_settings");
    assertMatch(message, cause);
    assertStringIncludes(message, path);
  }
  assertEquals(types(await fleet.ok(["install", "gemini", "--remove"])), []);
  await fleet.fails(["install", "gemini", "--permissions=full"], 3, "person_required", {
    env: { CLAUDECODE: "1" },
  });
  const names = (path) => [...Deno.readDirSync(join(fleet.root, path))].map(({ name }) => name);
  assertEquals(names(".").sort(), [".claude", ".codex", "work"]);
  assertEquals(names(".codex"), ["config.toml"]);
});

fleetTest(
  "install joins Codex's servers however they are spelled, and leaves again",
  async (fleet) => {
    const name = ".codex/config.toml";
    const spellings = [
      'mcp_servers = { other = { command = "x" } }\n',
      '\ufeff# mine\r\nmcp_servers={other={command="x",args=["a",]}} # all\r\nb = 1',
      'mcp_servers.other.command = "x"\n  \n[tui]\r\nn = 1.0\n# end',
      '[mcp_servers]\nother = { command = "x" }\n',
    ];
    for (const text of spellings) {
      put(fleet, name, text);
      await fleet.ok(["install", "codex"]);
      const { other, rouse } = parse(get(fleet, name)).mcp_servers;
      assertEquals([other.command, rouse.args.at(-1)], ["x", "mcp"]);
      assert(
        !/,\s*}/.test(get(fleet, name)),
        "TOML 1.0 has no comma at the end of an inline table",
      );
      assertEquals(changes(await fleet.ok(["install", "codex"])), ["none"]);
      await fleet.ok(["install", "codex", "--remove"]);
      assertEquals(get(fleet, name), text);
    }
  },
);

fleetTest("install mends an entry of its own in Codex's settings", async (fleet) => {
  const entries = [
    '[mcp_servers.rouse.env_vars]\nA = "b"\n[mcp_servers.rouse.env]\nMINE = "1"\n',
    '[mcp_servers.rouse]\nenv_vars.A = "b"\nenv.MINE = "1"\n',
    'mcp_servers.rouse.env.MINE = "1"\n',
    '[mcp_servers]\nrouse = { command = "old", env = { MINE = "1" } }\n',
  ];
  for (const text of entries) {
    const path = put(fleet, ".codex/config.toml", text);
    await fleet.ok(["install", "codex"]);
    const { env, env_vars } = parse(Deno.readTextFileSync(path)).mcp_servers.rouse;
    assertEquals([env.MINE, env_vars.includes("ROUSE_HOME")], ["1", true]);
    await fleet.ok(["install", "codex", "--remove"]);
    assert(!Deno.readTextFileSync(path).includes("rouse"));
  }
});

fleetTest("install takes trailing commas, and --remove leaves no white space", async (fleet) => {
  const name = ".gemini/settings.json";
  for (const text of ['{\n  "ui": { "a": [1,], },\n}\n', "{\n  // none yet\n}\n", "{\n}\n"]) {
    put(fleet, name, text);
    assertEquals(changes(await fleet.ok(["install", "gemini"])), ["add"]);
    await fleet.ok(["install", "gemini", "--remove"]);
    assertEquals(get(fleet, name), text);
  }
});
