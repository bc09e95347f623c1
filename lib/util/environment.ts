/** Environment variables by name. */
export type Env = Record<string, string>;

/** A variable's value. A blank one counts as unset. */
export function variable(env: Env, name: string): string | undefined {
  return env[name]?.trim() ? env[name] : undefined;
}

/** One word for `sh`, whatever it contains. */
export function shellQuote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
