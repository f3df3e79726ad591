"""The table of planted bugs."""

import math
from typing import NamedTuple


class Bug(NamedTuple):
    name: str  # as in ZOO_BUG and zoo_planted()
    description: str
    program: str  # in zoo/ of the build directory, where the race build's name ends in "-race"
    test: str
    reason: str = ""  # a pattern that the failure's cause and details must match
    race_build: bool = False  # whether it is looked for in that build, unless another is asked for
    cpu_limit: float = math.inf  # seconds within which it must be found there


def race_in(*functions: str) -> str:
    """The pattern for a data race whose two accesses are in these functions."""
    access = rf"({'|'.join(functions)}) \(\S+\)"
    return f"a data race between {access} and {access}"


def blocked_in(call: str) -> str:
    return f"the keep-alive is on time.* held worker [^\n]* in {call} at "


def on_cores(name: str, description: str, test: str, reason: str, race_build: bool = False) -> Bug:
    return Bug(name, description, "cores", test, reason, race_build, cpu_limit=1)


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
    Bug("retry-not-idempotent", "a retry is not idempotent", "services", "ledger",
        "the balance is the sum of the deposits"),
    Bug("lease-on-slow-clock", "a lease is trusted on a slow clock", "services", "primary",
        "no primary serves after its successor has"),
    Bug("no-fencing-token", "a lock is used without a fencing token", "services", "tickets",
        "no ticket is sold twice"),
    Bug("wall-clock-duration", "a duration is taken from the wall clock", "services", "primary",
        "no primary serves after its successor has"),
    Bug("split-message", "a message that arrives in two pieces is misparsed", "services", "feed",
        "only a damaged frame is rejected"),
    Bug("lost-wake-up", "a wake-up is lost between check and wait", "services", "catalog",
        "deadlock.* at refresh "),
    Bug("timeout-drops-frame", "a timeout drops a half-read frame", "services", "feed",
        "only a damaged frame is rejected"),

    on_cores("unlocked-table", "a table is read without its lock", "sessions",
             race_in("find_session", "is_logged_in", "log_in", "log_out")
             + "|a session lasts until its logout", race_build=True),
    on_cores("use-after-send", "a message is read after it was sent", "outbox",
             race_in("post", "deliver") + "|as much is sent as was queued"),
    on_cores("set-after-spawn", "a task's argument is filled in after the spawn", "greeter",
             race_in("admit", "greet") + "|a greeting names its connection"),
    on_cores("relaxed-flag", "a table is published with a relaxed store", "checksum",
             race_in("build_table", "sum_up"), race_build=True),
    on_cores("plain-refcount", "a reference count is not atomic", "fanout",
             race_in("release_payload") + "|each payload is freed once", race_build=True),
    on_cores("relaxed-refcount", "a reference is dropped with a relaxed decrement", "fanout",
             race_in("release_payload", "show_payload"), race_build=True),
    on_cores("atomic-check-then-act", "an atomic is tested, and then incremented", "admission",
             "no more are served than the limit", race_build=True),
    on_cores("aba-stack", "a lock-free stack does not count its changes", "buffers",
             "a buffer has one user", race_build=True),
    on_cores("reordered-stores", "nine tasks set a flag before its value", "discovery",
             "a known leader has a port", race_build=True),
    on_cores("mutex-check-then-act", "an edo_mutex is unlocked between check and act", "stock",
             "no more is sold than there is"),
    on_cores("pthread-check-then-act", "a pthread mutex is unlocked between check and act",
             "interning", "a topic has one entry"),
    on_cores("unlocked-signal", "a condition is signalled without its mutex", "shutdown",
             "deadlock.* in edo_cond_wait at wait_until_idle "),
    on_cores("clean-up-past-deadline", "clean-up gives up on a contended lock", "requests",
             "no request stays pending"),
    on_cores("lock-order", "two chores take two locks in both orders", "cache",
             "a cycle of waits(?=.* took it at evict )(?=.* took it at report )"),
    on_cores("pthread-mutex-across-write", "a pthread mutex is held across a write", "audit",
             "deadlock.* in pthread_mutex_lock at write_record "),
    on_cores("blocking-read", "a task reads a pipe through libc", "helper", blocked_in("read")),
    on_cores("blocking-sync", "a task writes and syncs a file through libc", "journal",
             blocked_in("(write|fsync)")),
    on_cores("blocking-lookup", "a task calls getaddrinfo", "resolver", blocked_in("getaddrinfo")),
    on_cores("thread-local-setting", "one task sets up a thread-local for all", "formatter",
             "a price has its unit"),
]
