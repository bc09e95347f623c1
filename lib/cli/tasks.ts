/** The commands by task, as `--help` lists them: the everyday ones first. */
export const TASKS: Record<string, string[]> = {
  "Everyday": [
    ...["agents/spawn", "agents/message", "agents/list", "top", "agents/logs"],
    ...["agents/queue/read", "agents/wait", "report"],
  ],
  "Mail": [
    ...["agents/enqueue", "agents/queue/deliver", "agents/queue/list", "agents/queue/open"],
    ...["agents/queue/thread", "agents/queue/retry", "agents/queue/delete"],
  ],
  "Questions": [
    "agents/questions",
    "agents/reply",
    "agents/approve",
    "agents/deny",
    "agents/grants",
    "agents/ask",
    "alerts",
  ],
  "In bulk and as code": ["agents/map", "up"],
  "Steering agents": [
    ...["agents/attach", "agents/update", "agents/stop", "agents/resume", "agents/remove"],
    ...["agents/fork", "limits", "limits/set"],
  ],
  "Sharing a checkout": ["claims/acquire", "claims/release", "claims/list", "whoami"],
  "Setting up": ["install", "install/timer", "completions", "mcp", "hook"],
  "Upkeep": ["doctor", "prune", "verify-ledger", "store/copy", "agents/queue/clock"],
};
