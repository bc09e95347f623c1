import { assertEquals, assertStringIncludes } from "@std/assert";
import { enqueue, handedOver } from "../support/crashing.js";
import { fleetTest, ofType, values } from "../support/fleet.js";

fleetTest(
  "a bad message takes no other with it, is announced once, and can be retried",
  async (fleet) => {
    const script = "! tee -a got | grep -q bad || [ -e mended ] || { echo why >&2; exit 3; }";
    await fleet.spawn("a", script, ["--retry-delay", "0", "--max-attempts", "2"]);
    await enqueue(fleet, "a", ["one", "bad", "two"]);
    const error = await fleet.fails(["wait"], 1, "message_dead");
    assertStringIncludes(error.message, "status 3: why");
    assertEquals(handedOver(fleet), [
      "one#1",
      "bad#1",
      "two#1",
      "one#2",
      "bad#2",
      "bad#3",
      "two#2",
    ]);
    assertEquals(await fleet.ok(["deliver"]), ["AllAgentsActive"]);
    assertEquals((await fleet.ok(["inbox"])).map((it) => [it.about, it.outcome]), [["2", "dead"]]);

    fleet.write("mended");
    await fleet.ok(["queue", "retry", "2"]);
    const [message] = await fleet.ok(["queue", "open", "2", "--wait"]);
    assertEquals([message.state, message.attempt], ["done", 4]);
  },
);

fleetTest("exit 75 defers a turn, and never kills its message", async (fleet) => {
  const script = `echo '{"type":"continuation","continuation":"c"}'; echo "[$ROUSE_CONTINUATION]"
    cat >>got; [ $(wc -l <got) = 3 ] || exit 75`;
  await fleet.spawn("a", script, ["--retry-delay", "1ms", "--max-attempts", "1"]);
  await enqueue(fleet, "a", ["hello"]);
  const ends = ofType(values(await fleet.ok(["deliver", "--stream"])), "TurnEnded");
  assertEquals(ends.map((it) => it.outcome + it.result), ["deferred[]", "deferred[]", "ok[]"]);
  assertEquals(handedOver(fleet), ["hello#1", "hello#2", "hello#3"]);
});
