import { assert, assertEquals, assertMatch } from "@std/assert";
import { isDirectory } from "../../lib/process/programs.ts";
import { fleetTest, types } from "../support/fleet.js";

fleetTest("a report has the needs first, then each agent, and takes no mail", async (fleet) => {
  assertEquals(types(await fleet.ok(["report"])), ["Report"]);
  assert(!isDirectory(fleet.home));
  await fleet.spawn("good", "rouse enqueue cli Hello > /dev/null; echo Fine");
  await fleet.spawn("bad", "echo no disk >&2; exit 1", [
    ...["--max-attempts", "2", "--retry-delay", "300ms"],
  ]);
  await fleet.ok(["send", "good", "go", "--wait"]);
  await fleet.fails(["send", "bad", "Mend it", "--wait"], 1, "message_dead");
  await fleet.quiet();

  const items = await fleet.ok(["report"]);
  assertEquals(items.map((it) => it.kind ?? it.type), [
    ...["dead_mail", "unread", "Message", "Message", "AgentReport", "AgentReport", "Report"],
  ]);
  assertEquals(items[0].mend, "rouse queue retry 3");
  const [bad, good, totals] = items.slice(-3);
  assertEquals([bad.outcomes, Object.keys(bad.waited_ms)], [{ failed: 2 }, ["retry"]]);
  assertEquals(bad.dead.map(({ id, text }) => [id, text]), [["3", "Mend it"]]);
  assertMatch(bad.dead[0].reason, /no disk/);
  assertEquals([good.last_answer, totals.turns], [{ turn: 1, text: "Fine" }, 3]);

  const lately = await fleet.ok(["report", "--since", "0"]);
  assertEquals([lately[1].message, lately.at(-1).turns], [items[1].message, 0]);
});
