import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { namesIn } from "../../lib/util/files.ts";
import { isDirectory } from "../../lib/process/programs.ts";
import { awaitFile, fleetTest, ofType, types, until } from "../support/fleet.js";
import { repository, sh } from "../support/git.js";

const spawn = (
  name,
  repo,
  branch,
  ...flags
) => ["spawn", name, "--cwd", repo, `--worktree=${branch}`, ...flags, "--", "cat"];

async function assertNothingLeft(fleet, repo, branches = "main") {
  assertEquals(namesIn(`${fleet.home}/worktrees`).filter((name) => name !== ".locks"), []);
  assertEquals(await sh(fleet, repo, "git worktree list | wc -l"), "1");
  assertEquals(await sh(fleet, repo, "git branch --format='%(refname:short)'"), branches);
}

fleetTest(
  "a spawn that fails or is refused leaves no worktree and no new branch",
  async (fleet) => {
    const repo = await repository(fleet);
    await sh(fleet, repo, "git branch old; git init -q ../empty");
    for (const branch of ["new", "old"]) {
      const failing = spawn("w", repo, branch, "--setup", "touch junk; echo no network; exit 7");
      const { message } = await fleet.fails(failing, 1, "setup_failed");
      assert(/status 7.*no network/.test(message), message);
    }
    for (const name of ["-f", "a b", "@{-1}", "@", "HEAD"]) {
      await fleet.fails(spawn("w", repo, name), 2, "bad_branch");
    }
    await fleet.fails(spawn("w", repo, "old/below"), 1, "worktree_failed");
    await fleet.fails(spawn("w", repo, "main"), 2, "branch_in_use");
    await fleet.fails(spawn("w", fleet.dir, "new"), 2, "not_a_repository");
    await fleet.fails(spawn("w", fleet.path("empty"), "new"), 2, "empty_repository");
    await fleet.fails(["spawn", "w", "--setup", "true", "--", "cat"], 2, "bad_request");
    await fleet.spawn("taken", "cat");
    await fleet.fails(spawn("taken", repo, "new"), 2, "agent_exists");
    await fleet.ok(["limits", "set", "depth=1"]);
    const tooDeep = spawn("a/b", repo, "new", "--setup", `touch ${fleet.path("ran")}`);
    const env = { AI_AGENT: "rouse", ROUSE_AGENT: "cli/taken" };
    assertEquals((await fleet.run(tooDeep, { env })).code, 3);
    assertEquals(fleet.read("ran"), null);
    await assertNothingLeft(fleet, repo, "main\nold");
  },
);

fleetTest("a signal or a lost race during the setup undoes the worktree", async (fleet) => {
  const repo = await repository(fleet);
  const setup = (name) => `touch ${fleet.path(name)}; (${awaitFile(fleet.path("go"))}) & wait`;
  const interrupted = fleet.start(spawn("w", repo, "x", "--setup", setup("first")));
  await until(() => fleet.read("first") !== null);
  interrupted.kill("SIGINT");
  assertEquals((await interrupted.done).code, 130);
  await fleet.quiet();
  await assertNothingLeft(fleet, repo);

  const loser = fleet.fails(spawn("w", repo, "x", "--setup", setup("second")), 2, "agent_exists");
  await until(() => fleet.read("second") !== null);
  await fleet.spawn("w", "cat");
  fleet.write("go");
  await loser;
  await assertNothingLeft(fleet, repo);
});

fleetTest("spawns at the same moment make one worktree for each name", async (fleet) => {
  const repo = await repository(fleet);
  const results = await Promise.all(
    ["a", "a", "b", "c"].map((name) => fleet.ok(spawn(name, repo, name, "--ensure"))),
  );
  assertEquals(types(results.flat()).sort(), ["Agent", ...Array(3).fill("AgentCreated")]);
  assertEquals(await sh(fleet, repo, "git worktree list | wc -l"), "4");
});

fleetTest(
  "a remote's branch is carried on, whatever GIT_DIR says, and no hook runs",
  async (fleet) => {
    const repo = await repository(fleet);
    await sh(
      fleet,
      repo,
      `git checkout -qb fix; git commit -q --allow-empty -m theirs; git checkout -q main
     git clone -q . ../clone; cd ../clone
     echo 'touch ${fleet.path("hooked")}' > .git/hooks/post-checkout; chmod +x .git/hooks/*`,
    );
    const env = { GIT_DIR: `${repo}/.git`, GIT_INDEX_FILE: `${repo}/.git/index` };
    const [{ cwd }] = await fleet.ok(spawn("w", fleet.path("clone"), "fix"), { env });
    const facts = await sh(fleet, cwd, "git log -1 --format=%s; git rev-parse --abbrev-ref @{u}");
    assertEquals(facts, "theirs\norigin/fix");
    assertEquals(fleet.read("hooked"), null);
  },
);

fleetTest("remove keeps a worktree that holds anything which no branch has", async (fleet) => {
  const repo = await repository(fleet);
  const cases = {
    edited: ["echo x >> src/a.txt", "uncommitted work"],
    staged: ["echo x > b; git add b", "uncommitted work"],
    hidden: ["git update-index --assume-unchanged src/a.txt; echo x >> src/a.txt", "src/a.txt"],
    detached: ["git checkout -q --detach; git commit -q --allow-empty -m x", "on no branch"],
    nested: ["git worktree add -qb sub ignored/sub; echo x > ignored/sub/draft", "in ignored/sub/"],
    cloned: ["git clone -q . ignored; echo x >> ignored/src/a.txt", "in ignored/"],
    locked: ["git worktree lock .", "locked"],
  };
  for (const [name, [script, reason]] of Object.entries(cases)) {
    const [{ cwd }] = await fleet.ok(spawn(name, repo, name, "--setup", script));
    const [warning] = ofType(await fleet.ok(["remove", name]), "error");
    assertStringIncludes(warning.message.replace(cwd, ""), reason);
    assert(isDirectory(`${cwd}/src`), name);
  }
});

fleetTest(
  "remove spares a worktree that another agent works in, and forgets a lost one",
  async (fleet) => {
    const repo = await repository(fleet);
    const [shared] = await fleet.ok(spawn("a", repo, "a"));
    await fleet.spawn("guest", "cat", ["--cwd", `${shared.cwd}/src`]);
    assertStringIncludes((await fleet.ok(["remove", "a"])).at(-1).message, "cli/guest works in it");

    const [family] = await fleet.ok(spawn("b", repo, "b"));
    await fleet.spawn("b/child", "cat", ["--cwd", family.cwd]);
    assertEquals(ofType(await fleet.ok(["remove", "b", "--recursive"]), "error"), []);

    const [lost] = await fleet.ok(spawn("c", repo, "c"));
    Deno.removeSync(lost.cwd, { recursive: true });
    assertEquals(types(await fleet.ok(["remove", "c"])), ["AgentRemoved"]);
    assertEquals(await sh(fleet, repo, "git worktree list | wc -l"), "2");
  },
);
