// Agents whose turns a test holds open, for looking at slots.
import { awaitFile, until } from "./fleet.js";

/** Shell: notes the turn's start in the file `order`, and ends when the file `NAME.go` exists. */
export const gated = (name) => `echo ${name} >> order; ${awaitFile(`${name}.go`)}`;

/** The names in the file `order`. */
export const order = (fleet) => fleet.read("order")?.trim().split("\n") ?? [];

/** Resolves when this name is in the file `order`. */
export const started = (fleet, name) =>
  until(() => order(fleet).includes(name), `${name} to start`);

/** Resolves with the agent once it waits for this reason. */
export function waiting(fleet, name, reason = "slot") {
  return until(async () => {
    const agent = await fleet.agent(name);
    return agent.waiting?.reason === reason && agent;
  }, `${name} to wait for a ${reason}`);
}

/** How much of a limit is used. */
export async function used(fleet, key) {
  return (await fleet.ok(["limits"])).find((limit) => limit.key === key).used;
}
