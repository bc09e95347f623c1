// A real terminal: a tmux server of the fleet's own, which ends with the fleet.
import { findProgram } from "../../lib/process/programs.ts";
import { PATH, ROUSE, until } from "./fleet.js";

export const NEEDS_TMUX = { ignore: !findProgram("tmux", PATH, "/") };

/** Runs a shell script, in which `$0` is rouse, and keeps the terminal open afterwards. */
export async function openTerminal(fleet, script, { columns = 100, rows = 24, env } = {}) {
  const program = ["tmux", "-u", "-f", "/dev/null", "-S", `${fleet.root}/terminal`];
  const tmux = async (...args) => (await fleet.run(args, { program, env, parse: false })).stdout;
  const whole = `${script}; echo "status $?"; exec cat`;
  await tmux("new-session", "-d", "-x", `${columns}`, "-y", `${rows}`, "sh", "-c", whole, ROUSE);
  const screen = (...flags) => tmux("capture-pane", "-p", ...flags);
  /** Resolves with the screen once it has this text or matches this pattern. */
  const shows = (what) =>
    until(async () => {
      const text = await screen();
      return (what instanceof RegExp ? what.test(text) : text.includes(what)) && text;
    }).catch(async () => {
      throw new Error(`${what} is not on the screen:\n${await screen()}`);
    });
  const ask = async (format) => (await tmux("display-message", "-p", format)).trim();
  return { tmux, screen, shows, ask, press: (...keys) => tmux("send-keys", ...keys) };
}
