// From a URL and the PG* variables to connection settings, with libpq's meanings. The client has a
// parser of its own, but it reads globals, knows few of the variables, and gives sslmode others.
import type { ClientConfig } from "pg";
import { badInput, causeOf, type RouseError } from "../../../schemas/error.ts";

const VARIABLES = {
  host: "PGHOST",
  port: "PGPORT",
  user: "PGUSER",
  password: "PGPASSWORD",
  dbname: "PGDATABASE",
  passfile: "PGPASSFILE",
  options: "PGOPTIONS",
  application_name: "PGAPPNAME",
  connect_timeout: "PGCONNECT_TIMEOUT",
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
};
const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

type Parameters = Partial<Record<keyof typeof VARIABLES, string>>;

/** How to reach a database. */
export interface Settings {
  /** Names it in messages, without the password. */
  label: string;
  /** The ways to connect, to be tried in order. */
  attempts: ClientConfig[];
}

// The URL is never quoted, since any part of a malformed one may be the password.
function bad(problem: string): RouseError {
  return badInput("bad_store", `Cannot use the store's URL: ${problem}.`);
}

/** The parameters that a URL gives. */
export function parseUrl(url: string): Parameters {
  // An @ that follows `?name=` belongs to that parameter, which may be the password.
  const form =
    /^postgres(?:ql)?:\/\/(?:(?![^@]*\?\w+=)([^:@/]*)(?::([^@/]*))?@)?(\[[^\]]*\]|[^:@/?]*)(?::(\d+))?(?:\/([^?@]*))?(?:\?(.*))?$/;
  const [whole, user, password, host, port, dbname, query = ""] = form.exec(url.trim()) ?? [];
  const malformed = bad(
    "it must be like postgres://user@host:5432/database, with any special character percent-encoded",
  );
  if (!whole) throw malformed;
  const pairs = query.split("&").filter(Boolean).map((pair) => pair.split(/=(.*)/s));
  if (pairs.some(([name]) => !Object.hasOwn(VARIABLES, name!))) {
    throw bad(`it has a parameter other than ${Object.keys(VARIABLES).join(", ")}`);
  }
  const parts = Object.entries({
    user,
    password,
    host: host!.replace(/^\[|\]$/g, ""),
    port,
    dbname,
  });
  try {
    const given = [...parts, ...pairs].filter(([, value]) => value);
    return Object.fromEntries(given.map(([name, value]) => [name, decodeURIComponent(value!)]));
  } catch {
    throw malformed;
  }
}

/** The settings for a URL. What it leaves out comes from the environment. */
export function settingsOf(url: string, env: Record<string, string>): Settings {
  const fromEnv = Object.entries(VARIABLES).filter(([, name]) => env[name]).map((
    [key, name],
  ) => [key, env[name]]);
  const given: Parameters = { ...Object.fromEntries(fromEnv), ...parseUrl(url) };
  const { host = "localhost", port = "5432", user = env.USER ?? env.LOGNAME, sslmode = "prefer" } =
    given;
  if (!user) throw bad("it names no user, and PGUSER is not set");
  if (!SSL_MODES.includes(sslmode)) throw bad(`sslmode must be one of ${SSL_MODES.join(", ")}`);
  const database = given.dbname ?? user;
  const passfile = given.passfile ?? `${env.HOME}/.pgpass`;
  const password = given.password ?? passwordFrom(passfile, [host, port, database, user]);
  const config: ClientConfig = {
    ...{ host, port: Number(port), user, database },
    // A function, so that the client never falls back on this process's own variables.
    password(): string {
      if (password) return password;
      throw badInput(
        "store_refused",
        `The database wants a password for ${user}. Give it in ROUSE_STORE, PGPASSWORD or ~/.pgpass.`,
      );
    },
    options: given.options,
    application_name: given.application_name ?? "rouse",
    connectionTimeoutMillis: 1000 * (Number(given.connect_timeout) || 3),
    keepAlive: true,
  };
  const plain = { ...config, ssl: false };
  const label = `postgres://${user}@${host}:${port}/${database}`;
  if (sslmode === "disable" || host.startsWith("/")) return { label, attempts: [plain] };
  const secure = { ...config, ssl: tlsOptions(sslmode, given, env.HOME) };
  const order = { allow: [plain, secure], prefer: [secure, plain] }[sslmode] ?? [secure];
  return { label, attempts: order };
}

function tlsOptions(sslmode: string, given: Parameters, home = ""): ClientConfig["ssl"] {
  const read = (
    name: "sslrootcert" | "sslcert" | "sslkey",
    standard: string,
  ): string | undefined => {
    try {
      return Deno.readTextFileSync(given[name] ?? `${home}/.postgresql/${standard}`);
    } catch (error) {
      if (given[name]) throw bad(`its ${name} cannot be read (${causeOf(error)})`);
    }
  };
  const ca = given.sslrootcert === "system" ? undefined : read("sslrootcert", "root.crt");
  if (sslmode === "verify-ca" && !ca) throw bad("sslmode=verify-ca needs an sslrootcert");
  const full = sslmode === "verify-full" || given.sslrootcert === "system";
  return {
    ca,
    cert: read("sslcert", "postgresql.crt"),
    key: read("sslkey", "postgresql.key"),
    rejectUnauthorized: full || ca !== undefined,
    ...(!full && { checkServerIdentity: () => undefined }),
  };
}

/** The password of the first matching line of a password file. One that others can read is ignored. */
function passwordFrom(path: string, wanted: string[]): string | undefined {
  try {
    if ((Deno.statSync(path).mode ?? 0) & 0o077) return undefined;
    return Deno.readTextFileSync(path).replace(/^\ufeff/, "").split(/\r?\n/)
      .map((line) =>
        [...line.matchAll(/(?:^|:)((?:\\.|[^:\\])*)/g)].map((it) => it[1]!.replace(/\\(.)/g, "$1"))
      )
      .find((fields) => wanted.every((value, i) => fields[i] === "*" || fields[i] === value))?.[4];
  } catch {
    return undefined;
  }
}
