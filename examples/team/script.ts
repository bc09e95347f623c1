// What the team's models say, in place of a model service. Everything else is real.
import type { ModelRequest, Step } from "../../tests/support/models/mod.ts";

/** One answer of a model. A function reads the conversation, and gives null if it must wait. */
type Line = Step | ((transcript: string) => Step | null) | typeof MIDWAY;

/** Where an agent stands when the owners are killed. */
const MIDWAY = "midway";

const PARSE = "name=${1:-world}\n";
const GREET = '. ./parse.sh\necho "Hello, $name!"\n';
const DOCS = "Run `sh greet.sh NAME`.\n";

const call = (name: string, input: object): Step => ({ tool: `rouse/${name}`, input });
const mail = (to: string, text: string): Step => call("message", { to, text, id: `to ${to}` });
const hire = (name: string, runner: string, text: string, more: object = { worktree: name }) =>
  call("spawn", { name, runner, text, ...more, ensure: true, id: `task of ${name}` });
const commit = (file: string): Step => ({ shell: `git add ${file} && git commit -qm ${file}` });
const answerOf = (name: string, transcript: string): string | undefined =>
  transcript.match(new RegExp(`cli/lead/${name} finished message \\d+:\n(.*)`))?.[1];

const PARTS: Record<string, Line[]> = {
  lead: [
    hire("parser", "claude", "Write parse.sh, which reads the name."),
    hire("greeter", "codex", "Write greet.sh, which prints the greeting."),
    hire("docs", "gemini", "Write GREET.md, which says how to run it."),
    MIDWAY,
    (transcript) =>
      ["parser", "greeter", "docs"].every((name) => answerOf(name, transcript))
        ? { shell: "git merge -q --no-edit parser greeter docs" }
        : null,
    hire("reviewer", "codex", "Review the greeting.", { permissions: "read-only" }),
    (transcript) => {
      const verdict = answerOf("reviewer", transcript);
      return verdict ? mail("cli", `The branch greeting is ready. ${verdict}`) : null;
    },
    { say: "The feature is merged and reviewed." },
  ],
  parser: [
    { tool: "Write", input: { file_path: "parse.sh", content: PARSE } },
    MIDWAY,
    commit("parse.sh"),
    mail("../greeter", "parse.sh sets $name."),
    { say: "parse.sh is committed." },
  ],
  greeter: [
    { shell: `cat >greet.sh <<'END'\n${GREET}END` },
    MIDWAY,
    commit("greet.sh"),
    mail("../docs", "greet.sh takes the name as its argument."),
    { say: "greet.sh is committed." },
  ],
  docs: [
    { tool: "write_file", input: { file_path: "GREET.md", content: DOCS } },
    MIDWAY,
    commit("GREET.md"),
    mail("../parser", "GREET.md calls the argument NAME."),
    { say: "GREET.md is committed." },
  ],
  reviewer: [
    { shell: "sh greet.sh night" },
    (transcript) => ({
      say: `The reviewer ran it: ${transcript.match(/Hello, night!/) ?? "broken"}`,
    }),
  ],
};

/** The whole team's script. */
export class Script {
  /** Those who have come to the midway point, and wait there for an answer that never comes. */
  readonly midway = new Set<string>();
  #stopsMidway = true;
  #places = new Map<string, number>();

  /** From now on nobody stops, and everybody begins again, as after a redelivery. */
  restart(): void {
    this.#stopsMidway = false;
    this.#places.clear();
  }

  /** The answer to one request of any agent. */
  respond({ transcript }: ModelRequest): Step {
    const name = transcript.match(/You are the agent [\w/]*\/(\w+),/)![1]!;
    for (let place = this.#places.get(name) ?? 0;; place++) {
      const line = PARTS[name]![place] ?? { say: "Noted." };
      if (line === MIDWAY) {
        if (!this.#stopsMidway) continue;
        this.midway.add(name);
        return { hang: true };
      }
      const step = typeof line === "function" ? line(transcript) : line;
      if (step) this.#places.set(name, place + 1);
      return step ?? { say: "I am waiting for the team." };
    }
  }
}
