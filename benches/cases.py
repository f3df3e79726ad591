"""What is measured, and the targets."""

from collections.abc import Callable
from dataclasses import dataclass

import measure


@dataclass(frozen=True)
class Target:
    """On each number of workers, subject costs at most ratio × the best of the peers."""

    ratio: float
    peers: tuple[str, ...] = ("tokio",)
    workers: tuple[int, ...] = (1, 2)
    subject: str = "edo"


@dataclass(frozen=True)
class Case:
    workload: str  # its name in the programs, and on the command line
    title: str
    count: int  # the programs' COUNT
    targets: tuple[Target, ...] = ()
    both_backends: bool = False  # has a row in the table of edo's two backends
    idle_nodes: int | None = None  # has a row in the table of the simulator's scaling
    limit: float | None = None  # for a cost that is no ratio: the most, on one worker
    sample: Callable[[measure.Trial], float] = measure.time_per_operation
    unit: str = "ns"
    once: bool = False  # the figure does not vary, so one round is enough
    fit: Callable[[int], tuple[int, str]] | None = None  # lowers count, and says why

    def entrants(self) -> list[tuple[str, int]]:
        """The runtimes to measure, each with a number of workers."""
        wanted = [(name, workers) for target in self.targets for workers in target.workers
                  for name in (target.subject, *target.peers)]
        if self.both_backends:
            wanted += BACKENDS.values()
        if self.idle_nodes is not None:
            wanted.append(("edo-sim", 1))
        if self.limit is not None:
            wanted.append(("edo", 1))
        return list(dict.fromkeys(wanted))


BACKENDS = {
    "real, 1 worker": ("edo", 1),
    "real, 2 workers": ("edo", 2),
    "simulator": ("edo-sim", 1),
}


def channel_cases(workload: str, title: str, count: int, alone: float) -> tuple[Case, Case]:
    on_two = Target(2.0, workers=(2,))
    return (Case(workload, title, count, (Target(alone, workers=(1,)), on_two), both_backends=True),
            Case(f"{workload}-apart", "the same, tasks kept apart", count, (on_two,)))


CASES = (
    Case("spawn", "spawn and join, batches of 1,000", 2_000_000, (Target(0.7),),
         both_backends=True),
    Case("yield", "two tasks yielding", 4_000_000, (Target(0.3),), both_backends=True),
    *channel_cases("ping", "round trip over two channels of 1", 1_000_000, 0.5),
    *channel_cases("timed-ping", "round trip, a timeout on each receive", 1_000_000, 0.5),
    *channel_cases("fan-in", "four senders into a channel of 1,024", 4_000_000, 0.6),
    Case("sim-tcp", "simulated TCP round trip", 300_000,
         (Target(0.25, peers=("turmoil", "madsim"), workers=(1,), subject="edo-sim"),)),
    *(Case(f"sim-tcp-{nodes}", "simulated TCP round trip", 2_000_000, idle_nodes=nodes)
      for nodes in (10, 100, 1000)),
    Case("http-server", "HTTP hello under wrk, server CPU per request", 64, (Target(1.1),),
         sample=measure.server_cpu_per_request),
    Case("http-in-process", "HTTP hello, 64 clients in the same process", 50_000,
         both_backends=True),
    Case("idle", "memory of an idle task", 1_000_000, limit=5, sample=measure.kib_per_operation,
         unit="KiB", once=True, fit=measure.tasks_that_fit),
)
