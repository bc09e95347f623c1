import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { isDirectory } from "../../lib/process/programs.ts";
import { fleetTest, types } from "../support/fleet.js";
import { repository, sh } from "../support/git.js";

fleetTest("an agent commits in its own worktree, and remove keeps the branch", async (fleet) => {
  const repo = await repository(fleet, "my repo's");
  const setup = 'printf %s "$ROUSE_ORIGIN" > ignored; echo noise';
  const items = await fleet.ok([
    ...["spawn", "w", "go", "--wait", "--worktree", "feature/x", "--setup", setup, "--"],
    ...["sh", "-c", "echo two > a.txt; git commit -qam second; cat ignored"],
  ], { cwd: `${repo}/src` });
  const { cwd } = items[0];
  assert(cwd.startsWith(`${fleet.home}/worktrees/`) && cwd.endsWith("/src"), cwd);
  assertEquals(items.at(-1).text, `${repo}/src`);
  assertEquals(await sh(fleet, repo, "git status --porcelain; cat src/a.txt"), "one");

  assertEquals(types(await fleet.ok(["remove", "w"])), ["AgentRemoved"]);
  assert(!isDirectory(cwd));
  assertEquals(await sh(fleet, repo, "git show feature/x:src/a.txt"), "two");
  assertEquals(await sh(fleet, repo, "git worktree list | wc -l"), "1");
});

fleetTest("even remove --force keeps uncommitted work", async (fleet) => {
  const repo = await repository(fleet);
  const [{ cwd }] = await fleet.ok(["spawn", "w", "--cwd", repo, "--worktree", "x", "--", "cat"]);
  await sh(fleet, cwd, "git config status.showUntrackedFiles no; echo draft > new.txt");
  const warning = (await fleet.ok(["remove", "w", "--force"])).at(-1);
  assertEquals([warning.level, warning.code], ["warn", "worktree_kept"]);
  assertStringIncludes(warning.message, cwd);
  assertEquals(Deno.readTextFileSync(`${cwd}/new.txt`), "draft\n");
});
