/** Every `code` that an error item can have, with what it means. docs/errors.md is made of this. */
export const ERROR_CODES = [
  [["unknown_command", "unknown_flag", "bad_usage"], "The command line cannot be read."],
  [
    ["bad_json", "bad_request"],
    "The request is not JSON, or has a key or a value that the command does not take.",
  ],
  [["bad_address", "bad_duration", "bad_limit"], "That value is not well formed."],
  [["bad_jq", "jq_failed"], "The filter does not compile, or failed on an item."],
  [["empty_text", "too_large"], "The input is empty, or past a [limit](#limits-on-input)."],
  [
    ["unreadable_file", "bad_encoding", "bad_batch", "bad_env_file"],
    "A file or an argument cannot be read.",
  ],
  [["unknown_agent", "unknown_message", "unknown_claim"], "There is no such thing."],
  [["agent_exists"], "`spawn` was given a name that is taken."],
  [["id_conflict"], "The `--id` was used for different text."],
  [["is_mailbox"], "The address has no runner, so no turns."],
  [["missing_program", "missing_directory"], "A program or a directory is not there."],
  [["not_permitted", "person_required"], "Only an ancestor, the sender or a person may do this."],
  [["limit_exceeded"], "The fleet is at one of its [limits](limits.md)."],
  [["would_deadlock"], "The wait would close a cycle of waiting turns."],
  [["unsettled_mail"], "`remove` would drop mail."],
  [["agent_halted"], "The agent is stopped, blocked or held, and keeps its mail until `resume`."],
  [["not_in_turn", "needs_own_turn"], "`inbox` cannot take this agent's mail here and now."],
  [["timeout", "interrupted"], "`--timeout` passed, or a signal came."],
  [
    ["owner_died", "no_cli"],
    "The detached owner died before the marker, or there is no `rouse` to start as one.",
  ],
  [["lock_failed"], "The agent's lock file cannot be opened."],
  [
    ["turn_out_of_sight"],
    "A dead owner's turn began outside this sandbox, and cannot be ended from inside.",
  ],
  [
    ["output_skipped"],
    "The reader fell behind the log's rotation. It still gets every `TurnEnded`.",
  ],
  [["other_host"], "The agent lives on another host."],
  [
    ["no_conversation", "not_attachable", "no_terminal", "attach_failed"],
    "`attach` has nothing to open, or cannot open it.",
  ],
  [["claim_conflict"], "Another holds a claim on the path."],
  [["claims_damaged", "ledger_damaged"], "That file of the state directory is damaged."],
  [[
    "not_a_repository",
    "empty_repository",
    "bad_branch",
    "branch_in_use",
    "worktree_failed",
    "setup_failed",
  ], "The agent's git worktree could not be made or set up."],
  [
    ["worktree_kept", "other_repository"],
    "Warnings: a worktree was not removed, or a name leads into another repository.",
  ],
  [
    ["no_state_dir", "bad_state_dir", "state_dir_unwritable", "state_dir_unusable"],
    "There is no usable [state directory](#the-state-directory).",
  ],
  [
    ["store_busy", "store_full", "store_io", "store_unreachable"],
    "The store cannot be used at the moment.",
  ],
  [
    ["store_corrupt", "store_too_new", "store_moved"],
    "The store is damaged, from a newer release, or was moved. It is left untouched.",
  ],
  [
    ["bad_store", "store_refused", "store_failed"],
    "The PostgreSQL URL is not well formed, or the server refused the login or a statement.",
  ],
  [
    ["commit_unknown"],
    "The connection was lost during a commit. A send with `--id` is safe to repeat.",
  ],
  [["foreign_definition"], "The shared store's definition of the agent was not made on this host."],
  [
    ["no_store", "store_not_empty", "fleet_running", "copy_failed"],
    "`store copy` copied nothing, for that reason.",
  ],
  [
    ["sandboxed"],
    "The command runs inside Codex's sandbox, which keeps it from the state directory.",
  ],
  [["no_home", "unwritable_file"], "`install` cannot find or save a settings file."],
  [["unhealthy"], "`doctor` found a problem."],
  [
    ["foreign_marker", "unreadable_marker"],
    "Warnings: `doctor` cannot judge a record of a turn's processes.",
  ],
  [["message_dead", "message_withdrawn"], "The message that was waited for will never be done."],
  [
    ["not_pending", "not_dead"],
    "`queue delete` or `queue retry` was given a message in another state.",
  ],
  [["host_offline"], "No watcher answers on the agent's home host."],
  [
    ["owner_unresponsive"],
    "The agent is stopped and its processes are ended, but its owner has not closed the turn.",
  ],
  [["bad_settings"], "A settings file of a vendor's CLI is not well formed."],
  [
    ["nul_in_text", "env_file_line"],
    "Warnings: a file holds NULs, or a line of an env file sets nothing or has a `$NAME` that stays as it is.",
  ],
  [["internal"], "A bug in `rouse`."],
] as const;

/** What scripts match on. */
export type ErrorCode = typeof ERROR_CODES[number][0][number];
