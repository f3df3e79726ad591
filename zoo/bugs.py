"""The table of planted bugs."""

from typing import NamedTuple


class Bug(NamedTuple):
    name: str  # as in ZOO_BUG and zoo_planted()
    description: str
    program: str  # in zoo/ of the build directory
    test: str


BUGS = [
    Bug("commit-by-count", "Raft commits an earlier term's entry by counting", "kv", "cluster"),
    Bug("vote-not-saved", "Raft does not persist its vote", "kv", "cluster"),
    Bug("early-member-change", "Raft changes members before a commit in its term", "kv", "cluster"),
    Bug("ack-before-durable", "a write is acknowledged before it is durable", "kv", "cluster"),
    Bug("no-directory-sync", "a file is renamed with no sync of the directory", "kv", "cluster"),
    Bug("remove-before-rename", "the old file is removed before the rename", "kv", "cluster"),
    Bug("sync-retried", "a failed sync is retried and then trusted", "kv", "cluster"),
    Bug("torn-tail", "a torn tail of the log refuses to open", "kv", "cluster"),
    Bug("damage-cut-off", "a damaged entry is cut off as if it were the tail", "kv", "cluster"),
    Bug("applied-index-apart", "the applied index is stored apart from the data", "kv", "cluster"),
    Bug("no-pre-vote", "elections never settle", "kv", "cluster"),
    Bug("retry-not-idempotent", "a retry is not idempotent", "services", "ledger"),
    Bug("lease-on-slow-clock", "a lease is trusted on a slow clock", "services", "primary"),
    Bug("no-fencing-token", "a lock is used without a fencing token", "services", "tickets"),
    Bug("wall-clock-duration", "a duration is taken from the wall clock", "services", "primary"),
    Bug("split-message", "a message that arrives in two pieces is misparsed", "services", "feed"),
    Bug("lost-wake-up", "a wake-up is lost between check and wait", "services", "catalog"),
    Bug("timeout-drops-frame", "a timeout drops a half-read frame", "services", "feed"),
]
