// Real git repositories inside a fleet's directory.
import { assertEquals } from "@std/assert";

/** Runs a shell script in a directory with the fleet's environment, and returns its output. */
export async function sh(fleet, cwd, script) {
  const { code, stdout, stderr } = await fleet.run(["-ec", script], {
    cwd,
    program: ["/bin/sh"],
    parse: false,
  });
  assertEquals(code, 0, `${script}: ${stderr}`);
  return stdout.trim();
}

/** Makes a repository with one commit, on `main`, and returns its path. */
export async function repository(fleet, name = "repo") {
  Deno.mkdirSync(fleet.path(name));
  await sh(
    fleet,
    fleet.path(name),
    `git init -q -b main; git config user.name Test; git config user.email test@example.invalid
     mkdir src; echo one > src/a.txt; echo ignored > .gitignore; git add .; git commit -qm first`,
  );
  return fleet.path(name);
}
