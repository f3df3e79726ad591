"""The table of planted bugs."""

from typing import NamedTuple


class Bug(NamedTuple):
    name: str  # as in ZOO_BUG and zoo_planted()
    description: str
    program: str  # in zoo/ of the build directory
    test: str


BUGS = [
    Bug("retry-not-idempotent", "a retry is not idempotent", "services", "ledger"),
    Bug("lease-on-slow-clock", "a lease is trusted on a slow clock", "services", "primary"),
    Bug("no-fencing-token", "a lock is used without a fencing token", "services", "tickets"),
    Bug("wall-clock-duration", "a duration is taken from the wall clock", "services", "primary"),
    Bug("split-message", "a message that arrives in two pieces is misparsed", "services", "feed"),
    Bug("lost-wake-up", "a wake-up is lost between check and wait", "services", "catalog"),
    Bug("timeout-drops-frame", "a timeout drops a half-read frame", "services", "feed"),
]
