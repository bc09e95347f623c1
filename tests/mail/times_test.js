import { assertEquals, assertMatch, assertRejects } from "@std/assert";
import { timingOf } from "../../lib/mail/times.ts";
import { nextTime } from "../../lib/util/recurrence.ts";

const NEW_YORK = { TZ: "America/New_York" };
const iso = (ms) => new Date(ms).toISOString().slice(0, 16);
const due = async (when, now) => iso((await timingOf(when, Date.parse(now), NEW_YORK)).dueAt);

Deno.test("a time is read in the local zone, unless it names another", async () => {
  const now = "2027-01-10T15:00Z";
  for (
    const [when, expected] of [
      [{ in: "20m" }, "2027-01-10T15:20"],
      [{ at: "10:01" }, "2027-01-10T15:01"],
      [{ at: "9:30" }, "2027-01-11T14:30"],
      [{ at: "17:00", tz: "Europe/Berlin" }, "2027-01-10T16:00"],
      [{ at: "2027-07-01T09:00" }, "2027-07-01T13:00"],
      [{ at: "2027-07-01 09:00:00+02:00" }, "2027-07-01T07:00"],
      [{ at: "2020-01-01" }, "2020-01-01T05:00"],
      [{ every: "1h" }, "2027-01-10T16:00"],
      [{ every: "1d", at: "02:00" }, "2027-01-11T07:00"],
      [{ cron: "0 2 * * *" }, "2027-01-11T07:00"],
    ]
  ) assertEquals(await due(when, now), expected, JSON.stringify(when));
});

Deno.test("a time that is ambiguous, malformed or never comes is refused with its cause", async () => {
  for (
    const [when, cause, now = "2027-01-10T15:00Z"] of [
      [{ at: "01:30" }, /comes twice.*-04:00 or .*-05:00/, "2027-11-07T01:00Z"],
      [{ at: "2027-03-14T02:30" }, /is skipped/],
      [{ at: "25:00" }, /Cannot read/],
      [{ at: "2027-02-30T10:00" }, /Cannot read/],
      [{ at: "03/04/2027" }, /Cannot read/],
      [{ at: "+200000-01-01T00:00Z" }, /Cannot read/],
      [{ at: "10:00", tz: "Mars/Olympus" }, /no time zone/],
      [{ cron: "0 0 31 2 *" }, /never comes/],
      [{ cron: "nightly" }, /Cannot use --cron/],
      [{ every: 0 }, /too often/],
      [{ in: 1, at: "10:00" }, /contradict/],
    ]
  ) {
    const error = await assertRejects(() => due(when, now));
    assertEquals(error.code, "bad_time");
    assertMatch(error.message, cause);
  }
});

Deno.test("a nightly job fires once on each daylight-saving day", async () => {
  const firings = async (cron, from) => {
    const times = [Date.parse(from)];
    while (times.length < 4) times.push(await nextTime({ cron, tz: NEW_YORK.TZ }, 0, times.at(-1)));
    return times.slice(1).map((time) => iso(time).slice(5));
  };
  const [spring, autumn] = ["2027-03-13T00:00Z", "2027-11-06T00:00Z"];
  assertEquals(await firings("30 2 * * *", spring), ["03-13T07:30", "03-14T07:00", "03-15T06:30"]);
  assertEquals(await firings("30 1 * * *", autumn), ["11-06T05:30", "11-07T05:30", "11-08T06:30"]);
});
