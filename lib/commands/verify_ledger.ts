import { badInput } from "../../schemas/error.ts";
import { flag } from "../../schemas/requests.ts";
import { auditLedger, ledgerDamaged, repairLedger } from "../identity/ledger.ts";
import { requirePerson } from "../identity/session.ts";
import { command } from "../requests/command.ts";

export default command({
  summary: "Check the record of what only a person may do.",
  details: "Exits with 1 if a record was edited, removed or added, or the head file is missing. " +
    "Only a person may repair it, and vouches for every record that remains.",
  example: "rouse verify-ledger",
  fields: {
    accept_tail: flag("Repair: acknowledge the records that follow the head."),
    reset_head: flag("Repair: drop edited and unacknowledged lines, and link the rest anew."),
  },
  items: ["Ledger", "LedgerProblem", "LedgerRepaired"],
  async *run({ accept_tail, reset_head }, context) {
    const home = context.home();
    if (accept_tail || reset_head) {
      requirePerson(context.caller.session, "repair the ledger");
      if (accept_tail && reset_head) {
        throw badInput(
          "bad_request",
          "--accept-tail keeps the records that --reset-head drops. Give one of the two.",
        );
      }
      const repair = accept_tail ? "accept_tail" : "reset_head";
      const repaired = await repairLedger(home, repair, context.ending);
      if (repaired) yield { type: "LedgerRepaired", ...repaired };
    }
    const { records, head, problems } = await auditLedger(home);
    if (problems.length > 0) {
      yield problems;
      throw ledgerDamaged(home, problems);
    }
    yield { type: "Ledger", records, head: head?.seq ? head.hash : null };
  },
});
