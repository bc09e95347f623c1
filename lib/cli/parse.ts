// From a command's arguments to its request.
import { parseArgs } from "@std/cli/parse-args";
import { badInput, causeOf, type RouseError } from "../../schemas/error.ts";
import { COMMON } from "../../schemas/fields.ts";
import { didYouMean } from "../util/nearest.ts";
import type { Command } from "../requests/command.ts";
import { commonFlags, type Parameter, signatureOf } from "./flags.ts";

/** What a command line asks for. */
export interface Invocation {
  request: unknown;
  raw: boolean;
  /** Something to print in place of running the request. */
  show?: "help" | "version" | "request-schema" | "response-schema";
  /** How an error refers to a field. */
  name?: (field: string) => string;
}

// Anything else, such as "- item" or "-5", is text.
const FLAG = /^(?:--([A-Za-z][\w-]*)(?:=(.*))?|-([A-Za-z]+))$/s;
const LETTERS = new Map([["h", "help"], ["V", "version"]]);

function usage(problem: string): RouseError {
  return badInput("bad_usage", problem);
}

/**
 * Spells every flag as `--name=value`, and sets the other words apart. Left to itself, `parseArgs`
 * would take text that starts with "-" for a flag, and the text "true" for a switch's value.
 */
function separate(
  args: string[],
  flags: Parameter[],
): { spelled: string[]; words: string[]; rest?: string[] } {
  const spelled: string[] = [];
  const words: string[] = [];
  for (let i = 0; i < args.length; i++) {
    const arg = args[i]!;
    if (arg === "--") return { spelled, words, rest: args.slice(i + 1) };
    const [isFlag, long, inline, short] = FLAG.exec(arg) ?? [];
    if (!isFlag) {
      words.push(arg);
      continue;
    }
    const typed = long ?? LETTERS.get(short!) ?? `-${short}`;
    const flag = flags.find(({ name, kind }) =>
      name === typed || (kind === "switch" && `no-${name}` === typed)
    );
    if (!flag) {
      const shown = arg.split("=")[0]!;
      const hint = didYouMean(shown, flags.map(({ name }) => `--${name}`)) +
        (flags.some(({ name }) => name === "simple")
          ? " For text that looks like a flag, use --simple TEXT."
          : "");
      throw badInput("unknown_flag", `There is no flag ${shown}.${hint} See --help.`);
    }
    if (flag.kind === "switch" && inline !== undefined) throw usage(`--${typed} takes no value.`);
    const value = flag.kind === "switch" ? String(typed === flag.name) : inline ?? args[++i];
    if (value === undefined) throw usage(`--${typed} needs a value: ${flag.title}.`);
    // The quotes keep an empty value apart from a missing one.
    spelled.push(`--${flag.name}=${JSON.stringify(value)}`);
  }
  return { spelled, words };
}

function valueOf({ kind, name }: Parameter, text: string): unknown {
  if (kind === "switch") return text === "true";
  if (kind === "number") return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
  if (kind === "text") return text;
  try {
    return JSON.parse(text);
  } catch (error) {
    throw badInput(
      "bad_json",
      `The value of --${name} is not JSON: ${causeOf(error)}. Check its quotes.`,
    );
  }
}

function readFlags(spelled: string[], flags: Parameter[]): Record<string, unknown> {
  const names = flags.map(({ name }) => name);
  const parsed = parseArgs(spelled, { string: names, collect: names }) as Record<string, unknown>;
  return Object.fromEntries(flags.flatMap((flag) => {
    const values = (parsed[flag.name] as string[]).map((text) => valueOf(flag, JSON.parse(text)));
    if (!flag.repeats && new Set(values).size > 1) {
      throw usage(`--${flag.name} is given twice. Give it once.`);
    }
    return values.length === 0 ? [] : [[flag.field, flag.repeats ? values : values[0]]];
  }));
}

/** Reads the arguments that follow a command's name; or with no command, only the common flags. */
export function parseInvocation(
  args: string[],
  named?: { path: string; command: Command },
): Invocation {
  const signature = named ? signatureOf(named.command) : { positional: [], flags: [] };
  const flags = [...signature.flags, ...commonFlags()];
  const { spelled, words, rest } = separate(args, flags);
  const { raw, help, version, request: whole, ...fields } = readFlags(spelled, flags);
  const show = help
    ? "help"
    : version
    ? "version"
    : (["request-schema", "response-schema"] as const).find((it) => it === words[0]);
  if (show) return { request: fields, raw: raw === true, show };

  if (rest && signature.rest) fields[signature.rest.field] = rest;
  else words.push(...rest ?? []);
  for (const { field, repeats } of signature.positional) {
    if (words.length > 0) fields[field] = repeats ? words.splice(0) : words.shift();
  }
  if (words.length > 0) {
    const hint = signature.rest
      ? 'Quote text that has spaces, and put "--" before a program.'
      : "Quote text that has spaces, or see --help.";
    throw usage(
      `There is one argument too many: ${JSON.stringify(words[0]!.slice(0, 80))}. ${hint}`,
    );
  }
  for (const [name, { sets }] of Object.entries(named?.command.shorthands ?? {})) {
    if (fields[name]) {
      const clash = Object.keys(sets).find((key) => key in fields);
      if (clash) {
        throw usage(`--${name} stands for --${clash.replaceAll("_", "-")}. Give one of them.`);
      }
      Object.assign(fields, sets);
    }
    delete fields[name];
  }
  if (whole !== undefined) {
    return { request: mergeRequest(whole, fields, named?.path), raw: raw === true };
  }
  const name = (field: string): string =>
    signature.positional.find((it) => it.field === field)?.title ??
      `--${field.replaceAll("_", "-")}`;
  return named
    ? { request: { path_type: named.path, ...fields }, raw: raw === true, name }
    : { request: fields, raw: false, show: "help" };
}

function mergeRequest(whole: unknown, fields: Record<string, unknown>, path?: string): unknown {
  const extra = Object.keys(fields).find((field) => !(field in COMMON));
  if (extra) throw usage(`--request stands in place of arguments. Move "${extra}" into its JSON.`);
  if (typeof whole !== "object" || whole === null || Array.isArray(whole)) {
    throw badInput("bad_request", "The value of --request must be a JSON object.");
  }
  const request = { path_type: path, ...whole, ...fields };
  if (path === undefined || request.path_type === path) return request;
  throw badInput("bad_request", `The request's "path_type" must be "${path}" for this command.`);
}
