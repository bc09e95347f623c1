// Whoever wakes an agent does not choose the account that it bills.
import { assertEquals, assertMatch } from "@std/assert";
import { join } from "@std/path";
import { ofType } from "../support/fleet.js";
import { modelTest, spawnModel } from "../support/model_fleet.js";
import { NEEDS_TMUX } from "../support/panes.js";

/** Logs Claude Code in to a subscription, and returns the key that the fleet's shells no longer have. */
function subscribe(fleet) {
  const claudeAiOauth = {
    accessToken: "subscription",
    expiresAt: Date.now() + 86_400_000,
    scopes: ["user:inference"],
  };
  Deno.mkdirSync(join(fleet.env.HOME, ".claude"));
  Deno.writeTextFileSync(
    join(fleet.env.HOME, ".claude/.credentials.json"),
    JSON.stringify({ claudeAiOauth }),
  );
  const key = fleet.env.ANTHROPIC_API_KEY;
  delete fleet.env.ANTHROPIC_API_KEY;
  return key;
}

const payerOf = ({ headers }) => headers.get("x-api-key") ?? headers.get("authorization");

/** Sends from a shell with this key. Returns who paid, and the caveats of the answer. */
async function wake(fleet, model, ANTHROPIC_API_KEY) {
  const items = await fleet.ok(["send", "a", "go", "--wait"], { env: { ANTHROPIC_API_KEY } });
  return [payerOf(model.requests.at(-1)), ...ofType(items, "Answer")[0].caveats ?? []];
}

for (const runner of ["claude", "tmux"]) {
  modelTest(
    `${runner}: a subscription is kept while it works, and a change is told`,
    async (fleet, model) => {
      const key = subscribe(fleet);
      await spawnModel(fleet, "a", runner, ["--max-attempts=1"]);
      assertEquals(await wake(fleet, model, key), ["Bearer subscription"]);

      model.respond = (request) => payerOf(request) === key ? { say: "ok" } : { status: 401 };
      const [payer, caveat] = await wake(fleet, model, key);
      assertEquals(payer, key);
      assertMatch(caveat, /used .*ANTHROPIC_API_KEY.*, in place of/);
      assertEquals(await wake(fleet, model, key), [key]);
    },
    runner === "tmux" ? NEEDS_TMUX : {},
  );
}

modelTest("another key, or none, is a change that is told", async (fleet, model) => {
  await spawnModel(fleet, "a", "claude");
  const key = subscribe(fleet);
  const told = async (key, words) => {
    await fleet.quiet();
    const [payer, caveat] = await wake(fleet, model, key);
    assertEquals(payer, key ?? "Bearer subscription");
    assertMatch(caveat, words);
  };
  await told(undefined, /in place of ANTHROPIC_API_KEY/);
  await told(key, /used ANTHROPIC_API_KEY/);
  await told("another", /ANTHROPIC_API_KEY has another value/);
});

modelTest("an agent that a subscriber wakes still has its own key", async (fleet, model) => {
  await spawnModel(fleet, "b", "claude");
  const key = subscribe(fleet);
  await spawnModel(fleet, "a", "claude");
  model.script({ tool: "rouse/message", input: { to: "../b", text: "relayed", wait: true } });
  assertEquals(await wake(fleet, model, key), ["Bearer subscription"]);
  assertEquals(
    payerOf(model.requests.find(({ latest }) => latest.includes("You are the agent cli/b"))),
    key,
  );
});
