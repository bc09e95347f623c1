// Looking at a fleet's panes, and acting in them as a person would.
import { join } from "@std/path";
import { findProgram } from "../../lib/process/programs.ts";
import { ofType, PATH, ROUSE, until } from "./fleet.js";

/** Test options that skip a test without tmux. */
export const NEEDS_TMUX = { ignore: !findProgram("tmux", PATH, "/") };

/** A tmux server of the fleet's, by its socket. Commands go to its one pane. */
function server(fleet, cwd, socket) {
  const run = async (...args) => {
    const program = ["tmux", "-u", "-f", "/dev/null", "-S", socket];
    return (await fleet.run(args, { program, cwd, parse: false })).stdout;
  };
  const screen = () => run("capture-pane", "-p", "-J");
  const shows = (text) =>
    until(async () => (await screen()).includes(text)).catch(async () => {
      throw new Error(`"${text}" is not on the screen:\n${await screen()}`);
    });
  const type = async (text) => {
    await run("send-keys", "-l", text);
    await shows(text);
  };
  const enter = () => run("send-keys", "-H", "0d");
  const pid = async () => Number(await run("display-message", "-p", "#{pane_pid}"));
  return { run, screen, shows, type, enter, pid };
}

/** The server that has the agents' panes. */
export const paneOf = (fleet) => server(fleet, fleet.home, "tmux.sock");

/** Runs `rouse attach` in a terminal of its own, which stays open afterwards. */
export async function attachTo(fleet, name) {
  const terminal = server(fleet, fleet.root, "terminal.sock");
  const script = `"$0" attach "$1"; echo "left with status $?"; exec sleep 600`;
  await terminal.run("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", script, ROUSE, name);
  await terminal.shows("Ctrl-b d leaves");
  return terminal;
}

/** A file of the one agent's runner. */
export function runnerFile(fleet, name) {
  const [{ name: uid }] = Deno.readDirSync(join(fleet.home, "runners"));
  return join(fleet.home, "runners", uid, name);
}

/** Resolves with the agent once `list` says that it waits for a person, for this reason. */
export function waitsFor(fleet, name, why) {
  return until(async () => {
    const agent = await fleet.agent(name);
    return agent.state === "waiting" && agent.waiting.reason === "person" &&
      why.test(agent.reason) && agent;
  }, `${name} to wait for ${why}`);
}

/** Resolves with the ends of the agent's turns, once there are that many. */
export function turnEnds(fleet, name, count) {
  return until(async () => {
    const ends = ofType(await fleet.ok(["logs", name]), "TurnEnded");
    return ends.length >= count && ends;
  }, `${count} turns of ${name} to end`);
}

/** Each message's state and attempt, such as "done 1". */
export async function receipts(fleet, name) {
  return (await fleet.mail(name)).map(({ state, attempt }) => `${state} ${attempt}`);
}

/** Kills the detached owners, and leaves the tmux server. */
export async function killOwners(fleet) {
  const owners = () => fleet.owners().filter(({ name }) => !name.startsWith("tmux"));
  for (const { pid } of await until(() => owners().length > 0 && owners())) {
    Deno.kill(pid, "SIGKILL");
  }
  await until(() => owners().length === 0);
}

// Appends what it is given to `got`. At the end of the mail it runs the file `act`, if there is one.
const PROGRAM = `echo $$ >> starts; printf '> '
while IFS= read -r line; do
  printf '%s\\n' "$line" >> got
  case $line in *'] end of mail')
    if [ -e act ]; then . ./act; else echo '{"result":"handled"}' > "$ROUSE_SENTINEL"; fi
    printf '> '
  esac
done`;

/** Creates an agent whose pane runs a small shell program, and which retries without delay. */
export function spawnProgram(fleet, name, flags = [], prelude = ":") {
  return fleet.spawn(name, `${prelude}\n${PROGRAM}`, [
    "--runner=tmux",
    "--retry-delay=0",
    ...flags,
  ]);
}
