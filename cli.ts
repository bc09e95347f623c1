/**
 * The `rouse` command.
 *
 * @module
 */
import { main } from "./lib/cli/main.ts";

// Not awaited: the bundle's other parts import this one, and would wait for it in turn. So it is no
// error to Deno if nothing is left to wait for, and that must not look like success.
Deno.exitCode = 1;
// An explicit exit, since a pending read of standard input or a loaded SDK would keep us alive.
main(Deno.args, import.meta.url).then(Deno.exit);
