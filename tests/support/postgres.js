// A real PostgreSQL server on loopback, in a temporary directory.
import { assert } from "@std/assert";
import { dirname, join } from "@std/path";
import pg from "pg";
import { namesIn } from "../../lib/util/files.ts";
import { sleep } from "../../lib/util/time.ts";
import { findProgram } from "../../lib/process/programs.ts";
import { PATH, until } from "./fleet.js";

const DEBIAN = namesIn("/usr/lib/postgresql").sort().reverse().map((v) =>
  `/usr/lib/postgresql/${v}/bin`
);
const initdb = findProgram("initdb", [...DEBIAN, Deno.env.get("PATH")].join(":"), "/");

/** For `ignore`. */
export const NO_POSTGRES = initdb === null;

/** With characters that a URL must escape. */
export const PASSWORD = "s3cr@t/pass:word";

// The server refuses to run as root.
const USER = Deno.uid() === 0 ? { uid: 65534, gid: 65534 } : {};

function command(name, args, options = {}) {
  const program = join(dirname(Deno.realPathSync(initdb)), name);
  return new Deno.Command(program, {
    args,
    cwd: "/",
    clearEnv: true,
    env: { PATH },
    ...USER,
    ...options,
  });
}

function freePort() {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

export class Postgres {
  #databases = 0;

  /** Files that the server must own are given as `files`, and found in its data directory. */
  static async start({ settings = [], files = {} } = {}) {
    const server = new Postgres();
    server.root = Deno.makeTempDirSync({ prefix: "rouse-postgres-" });
    server.data = join(server.root, "data");
    server.settings = settings;
    const give = (path, text) => {
      if (text !== undefined) Deno.writeTextFileSync(path, text, { mode: 0o600 });
      if (USER.uid) Deno.chownSync(path, USER.uid, USER.gid);
      return path;
    };
    give(server.root);
    const passwordFile = give(join(server.root, "password"), PASSWORD);
    const args = [
      "-D",
      server.data,
      "-U",
      "rouse",
      "-A",
      "scram-sha-256",
      "-E",
      "UTF8",
      "--no-sync",
    ];
    const made = await command("initdb", [...args, "--pwfile", passwordFile]).output();
    assert(made.success, new TextDecoder().decode(made.stderr));
    for (const [name, text] of Object.entries(files)) give(join(server.data, name), text);
    server.port = freePort();
    await server.up();
    return server;
  }

  async up() {
    const settings = [
      "listen_addresses=127.0.0.1",
      "unix_socket_directories=",
      "max_connections=200",
      ...this.settings,
    ];
    const args = ["-D", this.data, "-p", String(this.port), ...settings.flatMap((s) => ["-c", s])];
    this.child = command("postgres", args, { stdin: "null", stdout: "null", stderr: "null" })
      .spawn();
    await until(() => this.query("postgres", "SELECT 1").catch(() => false), "PostgreSQL to start");
  }

  /** An immediate shutdown: as in a crash, the next start recovers from the log. */
  async down() {
    this.child?.kill("SIGQUIT");
    await this.child?.status;
    this.child = undefined;
  }

  async query(database, text, values) {
    const client = new pg.Client({
      host: "127.0.0.1",
      port: this.port,
      user: "rouse",
      password: PASSWORD,
      database,
      ssl: false,
    });
    client.on("error", () => {});
    try {
      await client.connect();
      return (await client.query(text, values)).rows;
    } finally {
      await client.end();
    }
  }

  /** Makes an empty database, and returns its name. */
  async database() {
    const name = `fleet${++this.#databases}`;
    await this.query("postgres", `CREATE DATABASE ${name}`);
    return name;
  }

  url(database, port = this.port) {
    return `postgres://rouse:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/${database}`;
  }

  async [Symbol.asyncDispose]() {
    await this.down();
    await Deno.remove(this.root, { recursive: true });
  }
}

/** Stands between clients and the server, to cut their connections. */
export class Proxy {
  #listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  #connections = new Set();
  #silent = new WeakSet();
  port = this.#listener.addr.port;
  /** While true, every new connection is closed at once. */
  refuses = false;
  /** Sets `refuses` once the next connection is let through. */
  refusesAfterNext = false;
  /** How many were closed so. */
  refused = 0;
  /** The speed of each connection, in each direction. */
  bytesPerSecond = Infinity;
  /** The bytes passed on so far. */
  moved = 0;
  /** Cuts the next commit that changes something: "before" the server hears it, or "after". */
  cutCommit = null;

  constructor(serverPort) {
    (async () => {
      for await (const client of this.#listener) this.#serve(client, serverPort);
    })().catch(() => {});
  }

  async #serve(client, port) {
    const ends = [client];
    const close = () => {
      this.#connections.delete(close);
      for (const end of ends.splice(0)) {
        try {
          end.close();
        } catch { /* Closed already. */ }
      }
    };
    this.#connections.add(close);
    let answerIsLost = false;
    const pump = async (from, to, passes) => {
      from.setNoDelay(true);
      for (const buffer = new Uint8Array(65536);;) {
        const count = await from.read(buffer);
        if (count === null || !passes(buffer.subarray(0, count))) return;
        if (this.#silent.has(close)) continue;
        for (let at = 0; at < count;) at += await to.write(buffer.subarray(at, count));
        this.moved += count;
        const ms = 1000 * count / this.bytesPerSecond;
        if (ms >= 1) await sleep(ms);
      }
    };
    try {
      if (this.refuses) return void this.refused++;
      [this.refuses, this.refusesAfterNext] = [this.refusesAfterNext, false];
      const server = await Deno.connect({ hostname: "127.0.0.1", port });
      if (ends.push(server) === 1) return;
      await Promise.race([
        pump(client, server, (bytes) => {
          if (!this.cutCommit || !new TextDecoder().decode(bytes).includes("INSERT INTO commits")) {
            return true;
          }
          answerIsLost = this.cutCommit === "after";
          this.cutCommit = null;
          return answerIsLost;
        }),
        pump(server, client, () => !answerIsLost),
      ]);
    } catch {
      /* A cut. */
    } finally {
      close();
    }
  }

  /** The open connections pass nothing on any more, and send no reset. */
  silenceAll() {
    for (const close of this.#connections) this.#silent.add(close);
  }

  cutAll() {
    for (const close of this.#connections) close();
  }

  [Symbol.dispose]() {
    this.#listener.close();
    this.cutAll();
  }
}
