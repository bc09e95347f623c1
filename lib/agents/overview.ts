// The fleet at one moment: its agents as a tree, and what needs a person.
import { ROOT } from "../../schemas/address.ts";
import type { Agent } from "../../schemas/agents.ts";
import type { Limit } from "../../schemas/limit.ts";
import { hasOwner } from "../delivery/agent_lock.ts";
import type { Context } from "../delivery/context.ts";
import { isHere } from "../delivery/hosts.ts";
import { logDirectory } from "../delivery/paths.ts";
import { listAgents, subtree } from "../store/agents.ts";
import { type DeadMail, deadMail } from "../store/dead_mail.ts";
import { counted, lastLineOf } from "../util/text.ts";
import { describeAgents, limitItems } from "./status.ts";

/** One agent in the tree. */
export interface Row {
  agent: Agent;
  id: number;
  address: string;
  /** Its name below the nearest ancestor that is shown, after the branches that lead to it. */
  label: string;
  /** The directory of its log, which does not exist for an agent of another host. */
  log: string;
}

/** Something that will not mend itself, with the next step. */
export interface Need {
  address: string;
  text: string;
}

/** All that `top` shows. */
export interface Overview {
  now: number;
  rows: Row[];
  /** The most pressing first. */
  needs: Need[];
  limits: Limit[];
  /** How much mail waits for the caller. */
  unread: number;
}

/** Looks at `root` and its descendants, perhaps again. Changes nothing, and creates no store. */
export async function takeOverview(
  context: Context,
  root: string,
  earlier?: Overview,
): Promise<Overview> {
  if (!context.hasStore()) {
    return { now: context.now(), rows: [], needs: [], limits: [], unread: 0 };
  }
  const store = await context.store();
  const scope = subtree(root, true);
  const records = new Map((await listAgents(store, scope)).map((it) => [it.address, it]));
  const [own] = await listAgents(store, { exactly: [context.caller.address] });
  const limits = await limitItems(context);
  const agents = (await describeAgents(context, scope)).filter((agent) =>
    records.has(addressOf(agent)) && addressOf(agent) !== ROOT &&
    (agent.runner || agent.pending > 0)
  );
  const before = new Map(earlier?.rows.map(({ address, agent }) => [address, agent]));
  const needOf = (agent: Agent): Need | [] => {
    const address = addressOf(agent);
    const record = records.get(address)!;
    // Every send leaves mail unwoken for a moment, and a live view must not jump at that.
    const was = earlier ? before.get(address) : agent;
    const isForgotten = isUnwoken(agent) && was && isUnwoken(was) && was.turns === agent.turns &&
      !hasOwner(context, record);
    const where = isHere(store, record) ? "" : ` on ${agent.host}`;
    const text = isForgotten
      ? `has ${
        counted(agent.pending, "message")
      }, and nobody has woken it. "rouse deliver"${where} does.`
      : troubleOf(agent);
    return text ? { address, text } : [];
  };
  const needs = [
    ...agents.flatMap(needOf),
    ...fullTeams(agents, limits),
    ...(await deadMail(store, scope)).map(deadNeed),
  ];
  const rows = asTree(agents, needs).map((row) => ({
    ...row,
    id: records.get(row.address)!.id,
    log: logDirectory(context.home(), records.get(row.address)!),
  }));
  return {
    now: context.now(),
    rows,
    needs,
    limits,
    unread: own?.definition ? 0 : own?.pending ?? 0,
  };
}

const addressOf = (agent: Agent): string => agent.agent_instance_hierarchy;
const parentOf = (address: string): string =>
  address.slice(0, Math.max(address.lastIndexOf("/"), 0));

function isUnwoken({ runner, state, pending }: Agent): boolean {
  return runner !== null && state === "idle" && pending > 0;
}

function troubleOf(agent: Agent): string | undefined {
  const { state, reason, pending, waiting } = agent;
  const resume = `"rouse resume ${addressOf(agent)}" lets it go on.`;
  if (state === "blocked") return `is blocked. ${reason} ${resume}`;
  if (state === "stalled") return `is stalled. ${reason}`;
  if (waiting?.reason === "person") return `waits for a person. ${waiting.detail ?? ""}`;
  if (state === "stopped" && pending > 0) {
    return `is stopped with ${counted(pending, "message")}. ${resume}`;
  }
}

/** Only the agent hears of a refused spawn, so the person is told where the next would be. */
function fullTeams(agents: Agent[], limits: Limit[]): Need[] {
  const teams = Map.groupBy(
    agents.filter(({ runner }) => runner).map((agent) => addressOf(agent).split("/")),
    (segments) => segments.slice(0, 2).join("/"),
  );
  return [...teams].flatMap(([address, members]) => {
    const depths = members.map(({ length }) => length - 2).filter((depth) => depth > 0);
    const reached = { agents: depths.length, depth: depths.reduce((a, b) => Math.max(a, b), 0) };
    return limits.flatMap(({ key, value }) => {
      if ((key !== "agents" && key !== "depth") || !value || reached[key] < value) return [];
      const text = `has reached the limit "${key}" of ${value}, past which its team's spawns are ` +
        'refused. See "rouse limits".';
      return { address, text };
    });
  });
}

function deadNeed({ address, count, id, reason }: DeadMail): Need {
  const why = lastLineOf(reason).replace(/[^.]$/, "$&.");
  const text = `has ${counted(count, "dead message")}. ${why} "rouse queue retry ${id}" queues ` +
    `${count === 1 ? "it" : "the last"} again.`;
  return { address, text };
}

/** Depth first. Among siblings, those with a need in their subtree come first. */
function asTree(agents: Agent[], needs: Need[]): Omit<Row, "id" | "log">[] {
  const shown = new Set(agents.map(addressOf));
  const children = Map.groupBy(agents, (agent) => {
    let above = parentOf(addressOf(agent));
    while (above && !shown.has(above)) above = parentOf(above);
    return above;
  });
  const needy = new Set<string>();
  for (let { address } of needs) for (; address; address = parentOf(address)) needy.add(address);
  const rank = (agent: Agent): number => needy.has(addressOf(agent)) ? 0 : 1;
  const below = (parent: string, indent: string): Omit<Row, "id" | "log">[] =>
    (children.get(parent) ?? []).sort((a, b) => rank(a) - rank(b)).flatMap((agent, i, all) => {
      const address = addressOf(agent);
      const [branch, trunk] = !parent ? ["", ""] : i + 1 < all.length ? ["├ ", "│ "] : ["└ ", "  "];
      const label = indent + branch + address.slice((parent || ROOT).length + 1);
      return [{ agent, address, label }, ...below(address, indent + trunk)];
    });
  return below("", "");
}
