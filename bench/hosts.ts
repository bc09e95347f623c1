// Two hosts on one PostgreSQL server, all on this machine: send-to-start, and messages a second.
import { assertEquals } from "@std/assert";
import { fromFileUrl } from "@std/path";
import { execute } from "../mod.ts";
import { Fleet, MARKER, ROOT, until } from "../tests/support/fleet.js";
import { NO_POSTGRES, Postgres } from "../tests/support/postgres.js";

const SENDERS = 8;
const WAKES = 41;

/** What one run measured. */
export interface HostFigures {
  /** From the sender's `sent_at` to the agent's first instruction: the median, in ms. */
  sendToStart: number;
  /** Messages a second, with one transaction for each. */
  singly: number;
  /** Messages a second, through `enqueue --batch` with 1,000 in each. */
  batched: number;
}

async function sendToStart(from: Fleet, home: Fleet): Promise<number> {
  await home.spawn("far", "date +%s%3N");
  const watcher = home.start(["deliver", "--watch"]);
  await watcher.sees(MARKER);
  const times: number[] = [];
  for (let i = 0; i < WAKES; i++) {
    const { id, text } = (await from.ok(["send", "far", "now", "--wait"])).at(-1);
    const [{ sent_at }] = await from.ok(["queue", "open", id]);
    times.push(Number(text) - Date.parse(sent_at));
  }
  watcher.kill("SIGTERM");
  await home.quiet();
  return times.sort((a, b) => a - b)[WAKES >> 1]!;
}

/** Runs `send` in all senders at once, and checks that each queued `each` messages. */
async function rate(
  fleet: Fleet,
  each: number,
  send: (sender: number) => Promise<unknown>,
): Promise<number> {
  const before = (await fleet.agent("sink")).pending;
  const started = performance.now();
  await Promise.all(Array.from({ length: SENDERS }, (_, sender) => send(sender)));
  const seconds = (performance.now() - started) / 1000;
  assertEquals((await fleet.agent("sink")).pending - before, SENDERS * each);
  return SENDERS * each / seconds;
}

/** One sender's process: queues one message for each it is told to, once all senders are ready. */
async function sender(count: number): Promise<void> {
  const enqueue = (to: string): Promise<unknown> =>
    Array.fromAsync(execute({ path_type: "agents/enqueue", to, text: "A short message" }));
  for (let i = 0; i < 200; i++) await enqueue("cli");
  console.log('"ready"');
  await until(() => Deno.stat("go").catch(() => false));
  for (let i = 0; i < count; i++) await enqueue("sink");
}

/** The figures, or null where PostgreSQL is not installed. */
export async function measureHosts(): Promise<HostFigures | null> {
  if (NO_POSTGRES) return null;
  await using server = await Postgres.start();
  const ROUSE_STORE = server.url(await server.database());
  await using a = new Fleet({ ROUSE_STORE, ROUSE_HOST: "a" });
  await using b = new Fleet({ ROUSE_STORE, ROUSE_HOST: "b" });
  const latency = await sendToStart(a, b);

  await b.spawn("sink", "true");
  const program = [
    `${ROOT}/scripts/deno`,
    "run",
    "-A",
    "--quiet",
    "--no-config",
    "--node-modules-dir=manual",
    fromFileUrl(import.meta.url),
  ];
  const senders = Array.from(
    { length: SENDERS },
    () => a.start(["1000"], { program, parse: false }),
  );
  await until(() => senders.every(({ stdout }) => stdout.includes("ready")));
  const singly = await rate(a, 1000, (i) => (a.write("go"), senders[i]!.done));

  const input = '{"to":"sink","text":"A short message"}\n'.repeat(1000);
  const batched = await rate(a, 5000, async () => {
    for (let i = 0; i < 5; i++) await a.run(["enqueue", "--batch", "-"], { input, parse: false });
  });
  return { sendToStart: latency, singly, batched };
}

if (import.meta.main && Deno.args[0]) await sender(Number(Deno.args[0]));
else if (import.meta.main) console.log(await measureHosts() ?? "PostgreSQL is not installed.");
