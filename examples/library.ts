// The library at work: fan three jobs out to agents, and print their streams as they run.
// From a checkout: scripts/deno run --allow-all examples/library.ts
import { execute, type Item, type Request } from "../mod.ts";

const env = { ROUSE_HOME: await Deno.makeTempDir(), PATH: "/usr/bin:/bin" };

async function run(request: Request): Promise<void> {
  for await (const item of execute(request, { env })) {
    if (typeof item === "object" && "fatal" in item) throw new Error(item.message);
  }
}

function show({ agent_instance_hierarchy: agent, value }: Item<"Value">): void {
  if (typeof value !== "object" || !("type" in value)) return;
  if (value.type === "TurnEnded") console.log(`${agent} ended ${value.outcome}: ${value.result}`);
}

try {
  for (const [name, jobs] of Object.entries({ lint: 1, test: 2, docs: 3 })) {
    // Each agent gets one message a line, and answers with how many there were.
    await run({
      path_type: "agents/spawn",
      name,
      command: ["sh", "-c", 'echo "$(grep -c .) done"'],
    });
    for (let job = 1; job <= jobs; job++) {
      await run({ path_type: "agents/enqueue", to: name, text: `Job ${job}` });
    }
  }
  const dangerous_advanced = { stream_spawns: true };
  for await (
    const item of execute({ path_type: "agents/queue/deliver", dangerous_advanced }, { env })
  ) {
    if (typeof item === "object" && "value" in item) show(item);
  }
} finally {
  await Deno.remove(env.ROUSE_HOME, { recursive: true });
}
