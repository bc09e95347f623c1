/**
 * The `rouse` command.
 *
 * @module
 */
import { main } from "./lib/cli/main.ts";

// An explicit exit, since a pending read of standard input or a loaded SDK would keep us alive.
Deno.exit(await main(Deno.args, import.meta.url));
