import * as z from "zod/mini";

/** One entry in the settings of an agent's CLI, and what `install` does to it. */
export const Setting = z.strictObject({
  type: z.literal("Setting"),
  file: z.string(),
  /** Its place in the file, such as `mcpServers.rouse.command`. */
  key: z.string(),
  change: z.enum(["add", "replace", "remove", "none"]),
  /** What it is to be. */
  value: z.optional(z.unknown()),
});
export type Setting = z.infer<typeof Setting>;

/** The file was written. */
export const SettingsSaved = z.strictObject({
  type: z.literal("SettingsSaved"),
  file: z.string(),
});
