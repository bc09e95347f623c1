// Who pays for an agent's turns. A CLI prefers a key in its environment to its own login, and an
// agent inherits the environment of whoever wakes it. So it inherits only the keys that it had.
import { join } from "@std/path";
import type { RunnerName } from "../../schemas/definition.ts";
import { GIVEN, inheritable } from "../identity/inheritance.ts";
import type { Env } from "../util/environment.ts";
import { attempt, writeAtomically } from "../util/files.ts";
import { sha256 } from "../util/sha256.ts";
import type { Outcome } from "./outcome.ts";
import type { RunnerContext } from "./runner.ts";

// A service's address is among them, or a login would be sent to the waker's gateway.
const ANTHROPIC =
  /^(ANTHROPIC_(API_KEY|AUTH_TOKEN|BASE_URL|PROFILE)|CLAUDE_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY)))$/;
const OPENAI = /^(CODEX_(API_KEY|ACCESS_TOKEN)|OPENAI_(API_KEY|BASE_URL))$/;
const GOOGLE =
  /^((GEMINI|GOOGLE(_GENERATIVE_AI)?)_API_KEY|GOOGLE_(GENAI_USE_(VERTEXAI|GCA)|GEMINI_BASE_URL))$/;
const GITHUB =
  /^(COPILOT_(GITHUB_TOKEN|PROVIDER_(BASE_URL|API_KEY(_COMMAND)?|BEARER_TOKEN))|(GH|GITHUB)_TOKEN)$/;
const ANY_VENDOR = [
  ANTHROPIC,
  OPENAI,
  GOOGLE,
  /^(OPENCODE|OPENROUTER)_API_KEY$/,
  /^COPILOT_PROVIDER_(BASE_URL|API_KEY)$/,
];

/** The variables by which each runner's CLI chooses an account. */
const PAYING: Record<RunnerName, RegExp[]> = {
  command: [],
  claude: [ANTHROPIC],
  tmux: [ANTHROPIC],
  codex: [OPENAI],
  gemini: [GOOGLE],
  copilot: [GITHUB],
  opencode: ANY_VENDOR,
  acp: ANY_VENDOR,
};

/** A way of paying: a digest of each variable that is set. With none, the CLI's own login pays. */
export type Way = Record<string, string>;

interface Notes {
  /** The variables that it may inherit. */
  kept?: string[];
  /** How its last good turn was paid for. */
  last?: Way;
  /** True while its own way is refused, and the waker's is being tried. */
  trying?: boolean;
}

type Agent = Pick<RunnerContext, "definition" | "directory" | "env">;

const fileOf = ({ directory, definition }: Agent): string =>
  join(directory, `payer-${definition.runner}.json`);

function notesOf(agent: Agent): Notes {
  return {
    kept: agent.definition.paid_by,
    ...attempt(() => JSON.parse(Deno.readTextFileSync(fileOf(agent)))),
  };
}

function namesIn(env: Env, patterns: RegExp[]): string[] {
  return Object.keys(env).filter((name) => env[name] && patterns.some((it) => it.test(name)))
    .sort();
}

/** The variables of an environment that hold a key or a token for this runner's CLI. */
export function loginsIn(env: Env, runner: RunnerName): string[] {
  return namesIn(env, PAYING[runner]).filter((name) => /(KEY|TOKEN)$/.test(name));
}

/** The variables by which a new agent's creator pays, and which the agent will inherit. */
export function payingVariables(env: Env): string[] {
  const inherited = inheritable(env);
  return namesIn(env, [...ANY_VENDOR, GITHUB]).filter((name) => inherited[name]);
}

/** An agent's environment without the waker's way of paying. Agents that it wakes get that back. */
export function keepPayer(agent: Agent): Env {
  const { env, definition } = agent;
  const names = namesIn(env, PAYING[definition.runner]);
  const { kept, trying } = names.length > 0 ? notesOf(agent) : {};
  if (!kept || trying) return env;
  const own = [...kept, ...env[GIVEN]?.split(",") ?? []];
  const result = { ...env };
  for (const name of names.filter((name) => !own.includes(name))) {
    result[`ROUSE_WAS_${name}`] = env[name]!;
    delete result[name];
  }
  return result;
}

/** How a CLI that starts in this environment pays. */
export async function wayOf({ env, definition }: Agent): Promise<Way> {
  const names = namesIn(env, PAYING[definition.runner]);
  const digest = async (name: string) => [name, (await sha256(name + env[name])).slice(0, 12)];
  return Object.fromEntries(await Promise.all(names.map(digest)));
}

/**
 * The outcome of a turn that was paid for in this way, with a caveat if that is a change. If its
 * login was refused and the waker has another, the turn is to be run again with that.
 */
export function settlePayer(agent: Agent, way: Way, outcome: Outcome): Outcome {
  const { env, definition } = agent;
  const notes = notesOf(agent);
  const { kept, last, trying } = notes;
  const save = (news: Notes): void =>
    writeAtomically(fileOf(agent), JSON.stringify({ ...notes, ...news }));

  if (outcome.outcome === "blocked" && outcome.refusedBy === "login") {
    const withheld = Object.keys(env).flatMap((name) =>
      name.match(/^ROUSE_WAS_(.+)/)?.slice(1) ?? []
    )
      .some((name) => PAYING[definition.runner].some((it) => it.test(name)));
    if (withheld || trying) save({ trying: withheld });
    const reason = "Its login was refused, so the waker's way of paying is tried.";
    return withheld ? { ...outcome, outcome: "interrupted", reason } : outcome;
  }

  const given = env[GIVEN]?.split(",") ?? [];
  const inherited = Object.keys(way).filter((name) => !given.includes(name));
  // Of a first turn only the names are known, and what the user gave it is no change.
  const expected = kept?.filter((name) =>
    PAYING[definition.runner].some((it) => it.test(name)) && !definition.unset_env.includes(name)
  );
  const before = last ? Object.keys(last) : expected &&
    [...new Set([...expected, ...Object.keys(way).filter((it) => given.includes(it))])].sort();
  const change = before && changeOf(before, last, way);
  if (outcome.outcome === "ok" && (change || !last || trying)) {
    save({ kept: [...new Set([...kept ?? [], ...inherited])], last: way, trying: false });
  }
  return change ? { ...outcome, caveats: [change, ...outcome.caveats ?? []] } : outcome;
}

function changeOf(before: string[], last: Way | undefined, way: Way): string | undefined {
  const now = Object.keys(way);
  const named = (names: string[]): string => names.join(" and ") || "the CLI's own login";
  const changed = now.filter((name) => last && last[name] !== way[name]);
  const how = named(before) !== named(now)
    ? `this turn used ${named(now)}, in place of ${named(before)}`
    : changed.length > 0 && `${named(changed)} has another value than in the last turn`;
  return how
    ? `The way of paying changed: ${how}. To pin it, give the agent an --env-file.`
    : undefined;
}
