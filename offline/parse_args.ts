// Stands in for `@std/cli/parse-args`, for the options in use, where JSR is out of reach.

interface Options {
  string?: string[];
  boolean?: string[];
  collect?: string[];
  alias?: Record<string, string>;
  "--"?: boolean;
  unknown?: (arg: string, key?: string) => unknown;
}

export function parseArgs(
  args: readonly string[],
  options: Options = {},
): { _: (string | number)[]; [flag: string]: unknown } {
  const { string = [], boolean = [], collect = [], alias = {} } = options;
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const flags: Record<string, unknown> = {};
  const rest: string[] = [];
  for (const name of boolean) flags[name] = false;
  for (const name of collect) flags[name] = [];
  for (let i = 0; i < end; i++) {
    const arg = args[i]!;
    const [, key, inline] = /^--?([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    const name = key && Object.hasOwn(alias, key) ? alias[key] : key;
    const known = name !== undefined && (string.includes(name) || boolean.includes(name));
    if (!known && options.unknown?.(arg, name) === false) continue;
    if (name === undefined) rest.push(arg);
    else if (boolean.includes(name)) flags[name] = inline !== "false";
    else {
      const value = inline ?? (i + 1 < end && !args[i + 1]!.startsWith("-") ? args[++i] : "");
      if (collect.includes(name)) (flags[name] as unknown[]).push(value);
      else flags[name] = value;
    }
  }
  const after = args.slice(end + 1);
  return options["--"] ? { ...flags, _: rest, "--": after } : { ...flags, _: [...rest, ...after] };
}
