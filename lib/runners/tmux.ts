// PLACEHOLDER
import type { Runner } from "./runner.ts";

export const runner: Runner = {
  run: () => Promise.resolve({ outcome: "blocked", reason: "This runner is not available yet." }),
};
