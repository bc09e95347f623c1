import * as z from "zod/mini";
import { DEFAULT_LIMITS, type LimitName } from "../../../schemas/default_limits.ts";
import { badInput } from "../../../schemas/error.ts";
import { required } from "../../../schemas/requests.ts";
import { limitsWithUncounted } from "../../agents/uncounted.ts";
import { recordAction } from "../../identity/ledger.ts";
import { requirePerson } from "../../identity/session.ts";
import { command } from "../../requests/command.ts";
import { type Limits, readLimits, setLimits } from "../../store/limits.ts";
import { didYouMean } from "../../util/nearest.ts";

const NAMES = Object.keys(DEFAULT_LIMITS) as LimitName[];
// At zero these would keep mail waiting for ever, with nobody told.
const FROM_ONE: LimitName[] = ["running", "running_commands", "turns_per_hour"];

function parseSetting(setting: string): [LimitName, number] {
  const [key = "", text = ""] = setting.split(/=(.*)/s);
  const name = NAMES.find((name) => name === key);
  if (!name) {
    throw badInput(
      "bad_limit",
      `There is no limit "${key}".${didYouMean(key, NAMES)} The limits are ${NAMES.join(", ")}.`,
    );
  }
  if (text === "none") return [name, Infinity];
  if (text === "default") return [name, DEFAULT_LIMITS[name] ?? Infinity];
  const least = FROM_ONE.includes(name) ? 1 : 0;
  const form = name === "usd_per_day" ? /^\d{1,15}(\.\d+)?$/ : /^\d{1,15}$/;
  if (form.test(text) && Number(text) >= least) return [name, Number(text)];
  const kind = name === "usd_per_day" ? "an amount such as 12.50" : `a whole number from ${least}`;
  throw badInput(
    "bad_limit",
    `Cannot set ${name} to "${text}". Give ${name}=VALUE, with ${kind}, "none" or "default".`,
  );
}

export default command({
  summary: "Set limits. Anyone may lower one; only a person may raise one.",
  example: "rouse limits set running=4 usd_per_day=20",
  fields: {
    settings: required(
      z.array(z.string()).check(z.minLength(1, "must have a KEY=VALUE")),
      "KEY=VALUE",
      'A limit and its value: a number, "none" or "default".',
    ),
  },
  positional: ["settings"],
  items: ["Limit"],
  async *run({ settings }, context) {
    const values: Partial<Limits> = Object.fromEntries(settings.map(parseSetting));
    const store = await context.store();
    // Again if a limit changed meanwhile, since lowering it may have become raising it.
    for (let done = false; !done;) {
      const { limits } = await readLimits(store);
      const raised = NAMES.filter((name) => values[name]! > limits[name]);
      if (raised.length > 0) {
        requirePerson(context.caller.session, `raise the limit ${raised.join(", ")}`);
        await recordAction(
          context.home(),
          "raise_limit",
          Object.fromEntries(raised.map((n) => [n, String(values[n])])),
          context.ending,
        );
      }
      done = await setLimits(store, values, limits);
    }
    yield (await limitsWithUncounted(context)).filter(({ key }) => key in values);
  },
});
