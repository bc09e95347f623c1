import { RouseError } from "../../../schemas/error.ts";
import { command } from "../command.ts";

// PLACEHOLDER
export default command({
  summary: "Not available yet.",
  example: "rouse --help",
  fields: {},
  items: [],
  run(): never {
    throw new RouseError("unavailable", "This command is not available yet.");
  },
});
