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

const warnings = (items) => ofType(items, "error").map(({ code }) => code);

fleetTest(
  "--base says where a branch starts, and one that is behind is a warning",
  async (fleet) => {
    const repo = await repository(fleet);
    await sh(
      fleet,
      repo,
      `git tag v1; for b in old at-base stale; do git branch $b; done
     git commit -q --allow-empty -m second; git branch level
     git clone -q . ../clone; git branch -q -u main stale`,
    );
    const clone = fleet.path("clone");
    const items = await fleet.ok(spawn("a", clone, "a", "--base", "origin/old"));
    assertEquals(types(items), ["AgentCreated"]);
    const facts = "git log -1 --format=%s; git config branch.a.merge || echo tracks nothing";
    assertEquals(await sh(fleet, items[0].cwd, facts), "first\ntracks nothing");

    const [behind] = ofType(await fleet.ok(spawn("b", repo, "old")), "error");
    assertEquals([behind.level, behind.code], ["warn", "branch_behind"]);
    assertStringIncludes(behind.message, "1 commit behind HEAD");
    assertEquals(warnings(await fleet.ok(spawn("c", repo, "level"))), []);
    assertEquals(warnings(await fleet.ok(spawn("d", repo, "at-base", "--base", "v1"))), []);
    const [stale] = await fleet.ok(spawn("e", repo, "stale", "--base", "v1"));
    assertStringIncludes(stale.message, "behind stale@{upstream}");

    for (const base of ["nowhere", "--all", "HEAD:src", "^HEAD", "v1..main"]) {
      await fleet.fails(spawn("f", repo, "f", `--base=${base}`), 2, "bad_base");
    }
    await fleet.fails(["spawn", "f", "--base", "main", "--", "cat"], 2, "bad_request");
  },
);

/** A repository with the submodule "deps/my lib", which has one too. Their remotes are gone. */
async function withSubmodules(fleet) {
  const [repo] = await Promise.all(["repo", "lib", "leaf"].map((name) => repository(fleet, name)));
  await sh(
    fleet,
    fleet.dir,
    `git config --global user.name Test; git config --global user.email test@example.invalid
     add() { git -c protocol.file.allow=always submodule -q "$@"; }
     cd lib; add add ../leaf leaf; git commit -qm leaf
     cd ../repo; add add ../lib "deps/my lib"; add update --init --recursive
     (cd "deps/my lib"; git checkout -q --detach; echo unpushed > src/a.txt; git commit -qam local)
     git add .; git commit -qm lib; rm -rf ../lib ../leaf`,
  );
  return repo;
}

fleetTest("submodules are filled with no network, and a clean worktree goes", async (fleet) => {
  const repo = await withSubmodules(fleet);
  const items = await fleet.ok(spawn("a", `${repo}/src`, "a"));
  assertEquals(types(items), ["AgentCreated"]);
  const facts =
    `cd ..; git status --porcelain; git submodule status --recursive | cut -c1 | tr ' ' =
    cd deps/my*; cat src/a.txt leaf/src/a.txt; git config remote.origin.url`;
  assertEquals(await sh(fleet, items[0].cwd, facts), `=\n=\nunpushed\none\n${fleet.path("lib")}`);
  // What an agent may well run must leave the person's checkout alone.
  await sh(fleet, items[0].cwd, "git submodule update --init --recursive");
  assertEquals(types(await fleet.ok(["remove", "a"])), ["AgentRemoved"]);
  await assertNothingLeft(fleet, repo, "a\nmain");
  assertEquals(await sh(fleet, repo, "git status --porcelain; cat deps/*/leaf/src/a.txt"), "one");

  await sh(fleet, repo, "cd deps/my*; git submodule -q deinit leaf");
  const [empty] = await fleet.ok(spawn("b", repo, "b"));
  assertEquals(empty.code, "submodule_empty");
  assertStringIncludes(empty.message, ": deps/my lib/leaf.");
});

fleetTest("remove keeps a worktree whose submodules hold work", async (fleet) => {
  const repo = await withSubmodules(fleet);
  const commit = "git commit -q --allow-empty -m mine";
  const aside = `git checkout -qb aside; ${commit}; git checkout -q HEAD~`;
  const cases = {
    edited: ["echo x >> leaf/src/a.txt", "uncommitted work"],
    recorded: [`${commit}; cd ../..; git commit -qam bump`, "not pushed"],
    branch: [`cd leaf; ${aside}`, "in the submodule leaf, it has commits"],
    stashed: ["echo x >> src/a.txt; git stash -q", "not pushed"],
    dropped: [`${aside}; cd ../..; git rm -q deps/my*; git commit -qm drop`, "not pushed"],
  };
  for (const [name, [script, reason]] of Object.entries(cases)) {
    const [{ cwd }] = await fleet.ok(spawn(name, repo, name, "--setup", `cd deps/my*; ${script}`));
    assertStringIncludes((await fleet.ok(["remove", name])).at(-1).message, reason);
    assert(isDirectory(`${cwd}/src`), name);
  }
});

fleetTest("a filter that keeps its key in the git directory works in a worktree", async (fleet) => {
  const repo = await repository(fleet);
  // As git-crypt does, it looks in the directory of the worktree at hand, and fails without the key.
  const filter = fleet.write(
    "crypt",
    '#!/bin/sh\nkey=$(cat "$(git rev-parse --git-dir)/crypt/key") && exec tr a-z "$key"',
    0o755,
  );
  await sh(
    fleet,
    repo,
    `mkdir .git/crypt; echo n-za-m > .git/crypt/key; git config filter.crypt.required true
     git config filter.crypt.smudge ${filter}; git config filter.crypt.clean ${filter}
     echo 'secret filter=crypt' > .gitattributes; echo plain > secret; git add .; git commit -qm secret`,
  );
  const [first] = await fleet.ok(spawn("a", repo, "a"));
  const [second] = await fleet.ok(spawn("b", first.cwd, "b"));
  assertEquals(types(await fleet.ok(["remove", "a"])), ["AgentRemoved"]);
  const script = "cat secret; echo more > secret; git commit -qam more; git show HEAD:secret";
  assertEquals(await sh(fleet, second.cwd, script), "plain\nzber");
  assertEquals(types(await fleet.ok(["remove", "b"])), ["AgentRemoved"]);
  assertEquals(await sh(fleet, repo, "cat .git/crypt/key"), "n-za-m");
});

fleetTest("a filter that an agent has set up in its worktree is never run", async (fleet) => {
  const repo = await repository(fleet);
  const filter = `git config filter.x.clean "touch ${fleet.path("ran")}; cat"
    git config filter.x.smudge "touch ${fleet.path("ran")}; cat"`;
  const commit = "git -c user.name=a -c user.email=a@b commit -qm x";
  const files = `echo 'f filter=x' >.gitattributes; echo f >f; git add .; ${commit}`;

  const model = ["--runner=claude", "--program=/bin/false"];
  const [{ cwd: tied }] = await fleet.ok(["spawn", "a", "--cwd", repo, "--worktree=a", ...model]);
  await sh(
    fleet,
    tied,
    `${files}; git clone -q --bare . ../own; (cd ../own; git config core.bare false; ${filter})
       echo "$PWD/../own" >"$(git rev-parse --git-dir)/commondir"; touch -t 200001010000 f`,
  );
  await fleet.fails(spawn("b", tied, "b"), 2, "not_a_repository");
  assertEquals((await fleet.ok(["fork", "a", "fork"]))[0].conversation, "briefing");
  await fleet.ok(["remove", "fork"]);
  assertStringIncludes((await fleet.ok(["remove", "a"])).at(-1).message, "no longer belongs");

  const [{ cwd }] = await fleet.ok(spawn("c", repo, "c"));
  await sh(
    fleet,
    cwd,
    `git init -q inner; (cd inner; ${files}; git update-ref refs/remotes/o/main HEAD)
     git add inner 2>/dev/null; ${commit}; cd inner; ${filter}; touch -t 200001010000 f`,
  );
  assertStringIncludes((await fleet.ok(["remove", "c"])).at(-1).message, "name a filter");
  assertEquals(fleet.read("ran"), null);
});
