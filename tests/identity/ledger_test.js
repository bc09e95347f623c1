import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { link } from "../../lib/identity/chain.ts";
import {
  areVerified,
  auditLedger,
  recordVerified,
  repairLedger,
} from "../../lib/identity/ledger.ts";
import { RouseError } from "../../schemas/error.ts";

const mail = (n) => ({
  from: "cli",
  to: "cli/a",
  text: `go ${n}`,
  sent_at: `2026-01-0${n}T00:00:00Z`,
});
const FOUR = [1, 2, 3, 4].map(mail);

/** A state directory whose ledger has a record for each of these messages. */
async function ledgerOf(messages) {
  const home = Deno.makeTempDirSync();
  for (const message of messages) await recordVerified(home, [message]);
  const log = `${home}/ledger.ndjson`;
  return {
    home,
    log,
    head: `${home}/ledger.head`,
    async edit(change) {
      const lines = Deno.readTextFileSync(log).trim().split("\n");
      await change(lines);
      Deno.writeTextFileSync(log, lines.map((line) => `${line}\n`).join(""));
    },
    problems: async () =>
      (await auditLedger(home)).problems.map((p) => `${p.problem} ${p.line ?? ""}`.trim()),
    /** Which of the four are verified, as in "12-4". */
    verified: async () => (await areVerified(home, FOUR)).map((v, i) => v ? i + 1 : "-").join(""),
    [Symbol.dispose]: () => Deno.removeSync(home, { recursive: true }),
  };
}

/** Changes the recipient in line `index`, and gives the line a hash that fits. */
const forge = (index) => async (lines) => {
  const record = JSON.parse(lines[index].replace("cli/a", "cli/b"));
  lines[index] = JSON.stringify(await link({ seq: record.seq - 1, hash: record.prev }, record));
};
const append = async (lines) => {
  const last = JSON.parse(lines.at(-1));
  lines.push(JSON.stringify(await link(last, last)));
};
const editing = (change) => (ledger) => ledger.edit(change);

for (
  const [what, tamper, problems, verified, afterReset] of [
    [
      "an edited record",
      editing((l) => l[1] = l[1].replace("cli/a", "cli/b")),
      ["edited 2"],
      "--34",
      "1-34",
    ],
    [
      "an added field",
      editing((l) => l[3] = l[3].replace("{", '{"x":1,')),
      ["edited 4"],
      "----",
      "123-",
    ],
    ["an edit with a fresh hash", editing(forge(1)), ["edited 2"], "--34", "1-34"],
    ["a last record with a fresh hash", editing(forge(3)), ["edited 4"], "----", "123-"],
    [
      "a line that is no record",
      editing((l) => l.splice(2, 0, "null")),
      ["edited 3"],
      "1234",
      "1234",
    ],
    ["a repeated record", editing((l) => l.splice(2, 0, l[0])), ["edited 3"], "1234", "1234"],
    [
      "a swap",
      editing((l) => l.unshift(...l.splice(1, 1))),
      ["removed", "edited 2"],
      "1234",
      "-234",
    ],
    ["a removed first record", editing((l) => l.shift()), ["removed"], "-234", "-234"],
    ["a removed middle", editing((l) => l.splice(1, 2)), ["removed"], "---4", "1--4"],
    ["a removed last record", editing((l) => l.pop()), ["removed"], "----", "123-"],
    [
      "a cut in the last line",
      editing((l) => l[3] = l[3].slice(0, 50)),
      ["edited 4"],
      "----",
      "123-",
    ],
    ["a removed log", (l) => Deno.removeSync(l.log), ["removed"], "----", "----"],
    ["a well-formed added record", editing(append), ["unacknowledged 5"], "1234", "1234"],
    ["added rubbish", editing((l) => l.push("{")), ["unacknowledged 5"], "1234", "1234"],
    ["a removed head", (l) => Deno.removeSync(l.head), ["missing_head"], "----", "1234"],
    ["an emptied head", (l) => Deno.truncateSync(l.head), ["missing_head"], "----", "1234"],
  ]
) {
  Deno.test(`${what} is caught, blocks new records, and can be repaired`, async () => {
    using ledger = await ledgerOf(FOUR);
    await tamper(ledger);
    assertEquals([await ledger.problems(), await ledger.verified()], [problems, verified]);
    const error = await assertRejects(() => recordVerified(ledger.home, [mail(5)]), RouseError);
    assertEquals(error.code, "ledger_damaged");

    await repairLedger(ledger.home, "reset_head");
    await recordVerified(ledger.home, [mail(5)]);
    assertEquals([await ledger.problems(), await ledger.verified()], [[], afterReset]);
  });
}

Deno.test("a record covers exactly its sender, recipient, text and time", async () => {
  using ledger = await ledgerOf([mail(1)]);
  const changes = [{}, { from: "cli/x" }, { to: "cli/b" }, { text: "go 1 " }, { sent_at: "now" }];
  const copies = changes.map((change) => ({ ...mail(1), ...change }));
  assertEquals(await areVerified(ledger.home, copies), [true, false, false, false, false]);
  assert(!Deno.readTextFileSync(ledger.log).includes("go 1"));
});

Deno.test("a ledger that is absent or unreadable verifies nothing", async () => {
  using ledger = await ledgerOf([]);
  assertEquals([await ledger.problems(), await ledger.verified()], [[], "----"]);
  Deno.mkdirSync(ledger.log);
  assertEquals(await ledger.verified(), "----");
});

Deno.test("records behind an old head count once accepted, and never once dropped", async () => {
  for (
    const [repair, dropped, verified] of [["accept_tail", 0, "1234"], ["reset_head", 2, "12--"]]
  ) {
    using ledger = await ledgerOf(FOUR.slice(0, 2));
    const oldHead = Deno.readFileSync(ledger.head);
    for (const message of FOUR.slice(2)) await recordVerified(ledger.home, [message]);
    Deno.writeFileSync(ledger.head, oldHead);
    assertEquals(await ledger.problems(), ["unacknowledged 3", "unacknowledged 4"]);
    assertEquals(await ledger.verified(), "12--");

    const damaged = Deno.readTextFileSync(ledger.log);
    const result = await repairLedger(ledger.home, repair);
    assertEquals([result.dropped, await ledger.verified()], [dropped, verified]);
    assertEquals(Deno.readTextFileSync(result.backup), damaged);
    assertStringIncludes(Deno.readTextFileSync(ledger.log), `"action":"${repair}"`);
    assertEquals(await repairLedger(ledger.home, repair), null);
  }
});

Deno.test("accepting the tail does not paper over an edit", async () => {
  using ledger = await ledgerOf(FOUR);
  await ledger.edit(forge(1));
  await ledger.edit(append);
  await assertRejects(() => repairLedger(ledger.home, "accept_tail"), RouseError, "--reset-head");
  assertEquals(await ledger.problems(), ["edited 2", "unacknowledged 5"]);
});

Deno.test("a ledger saved by an editor, unchanged, is still sound", async () => {
  using ledger = await ledgerOf(FOUR.slice(0, 3));
  for (const path of [ledger.log, ledger.head]) {
    const text = Deno.readTextFileSync(path).trim().replaceAll("\n", " \r\n\r\n");
    Deno.writeTextFileSync(path, `\uFEFF${text}`);
  }
  await recordVerified(ledger.home, [mail(4)]);
  assertEquals([await ledger.problems(), await ledger.verified()], [[], "1234"]);
});

/** Records the third message in a process that is killed just before its `nth` rename. */
async function crashWhileRecording(home, nth) {
  const script = `
    import { recordVerified } from ${
    JSON.stringify(import.meta.resolve("../../lib/identity/ledger.ts"))
  };
    const rename = Deno.renameSync;
    let renames = 0;
    Deno.renameSync = (...paths) => ++renames === ${nth} ? Deno.kill(Deno.pid, "SIGKILL") : rename(...paths);
    await recordVerified(${JSON.stringify(home)}, [${JSON.stringify(mail(3))}]);`;
  Deno.writeTextFileSync(`${home}/crash.ts`, script);
  const deno = new URL("../../scripts/deno", import.meta.url);
  const args = ["run", "-A", "--no-check", `${home}/crash.ts`];
  const { signal, stderr } = await new Deno.Command(deno, { args }).output();
  assertEquals(signal, "SIGKILL", new TextDecoder().decode(stderr));
}

Deno.test("a kill at any step of an append, even the first or twice over, is not damage", async () => {
  for (
    const [before, kills, verified] of [
      [[], [2], "---4"],
      [[], [3], "--34"],
      [[mail(1)], [1, 2], "1--4"],
      [[mail(1)], [3, 2], "1-34"],
    ]
  ) {
    using ledger = await ledgerOf(before);
    for (const nth of kills) {
      await crashWhileRecording(ledger.home, nth);
      assertEquals(await ledger.problems(), []);
    }
    await recordVerified(ledger.home, [mail(4)]);
    assertEquals([await ledger.problems(), await ledger.verified()], [[], verified]);
  }
});

Deno.test("a crash leaves no opening for a record that rouse did not write", async () => {
  using ledger = await ledgerOf([mail(1)]);
  await crashWhileRecording(ledger.home, 2);
  await ledger.edit(append);
  assertEquals(await ledger.problems(), ["unacknowledged 2"]);
});
