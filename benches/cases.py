"""What is measured, and the targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import measure

MIGRATABLE = "edo-migratable"


@dataclass(frozen=True)
class Target:
    """On each number of workers, subject costs at most ratio × the best of the peers."""

    ratio: float
    peers: tuple[str, ...] = ("tokio",)
    workers: tuple[int, ...] = (1, 2)
    subject: str = "edo"
    peer_workers: int | None = None  # if not as many as the subject's


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    count: int  # the programs' COUNT
    targets: tuple[Target, ...] = ()
    workload: str = ""  # its name in the programs, if that is another
    backends: tuple[str, ...] = ()  # its columns in the table of edo's backends and drivers
    headline: bool = True  # is in the chart
    limit: float | None = None  # for a cost that is no ratio: the most
    limit_workers: tuple[int, ...] = (1,)
    sample: Callable[[measure.Trial], float] = measure.time_per_operation
    unit: str = "ns"
    once: bool = False  # the figure does not vary, so one round is enough
    fit: Callable[[int], tuple[int, str]] | None = None  # lowers count, and says why
    tenfold: tuple[str, int] | None = None  # the workload and the count of edo-10x

    def work_of(self, runtime: str, count: int) -> tuple[str, int]:
        if self.tenfold and runtime == "edo-10x":
            return self.tenfold
        return self.workload or self.name, count

    def entrants(self) -> list[tuple[str, int]]:
        """The runtimes to measure, each with a number of workers. Rivals are close together."""
        wanted = []
        for target in self.targets:
            for workers in target.workers:
                wanted.append((target.subject, workers))
                wanted += [(peer, target.peer_workers or workers) for peer in target.peers]
        if self.limit is not None:
            wanted += [("edo", workers) for workers in self.limit_workers]
        by_workers = sorted(wanted, key=lambda entrant: entrant[1])
        return list(dict.fromkeys(by_workers + [BACKENDS[column] for column in self.backends]))


BACKENDS = {
    "io_uring, 1 worker": ("edo", 1),
    "io_uring, 2 workers": ("edo", 2),
    "epoll, 1 worker": ("edo-epoll", 1),
    "epoll, 2 workers": ("edo-epoll", 2),
    "simulator": ("edo-sim", 1),
}
ALL = tuple(BACKENDS)
REAL, SIMULATOR = ALL[:-1], ALL[-1:]
NO_IO = ALL[:2] + SIMULATOR  # the driver has no part in these


def both_ways(*targets: Target) -> tuple[Target, ...]:
    """Migratable tasks have the same targets as pinned ones."""
    return (*targets, *(replace(target, subject=MIGRATABLE) for target in targets))


def talking(name: str, title: str, count: int, in_groups: float,
            *alone: Target) -> tuple[Case, Case]:
    return (Case(name, title, count, both_ways(*alone, Target(1.5, workers=(2,))), backends=NO_IO),
            Case(f"{name}-groups", "the same in 64 groups", 4 * MILLION,
                 both_ways(Target(in_groups, workers=(2,))), headline=False))


def notifying(name: str, title: str) -> tuple[Case, Case]:
    return (Case(name, title, MILLION, both_ways(*on_each(0.5, 0.6)), headline=False),
            Case(f"{name}-one-core", "the same on one core, in CPU time", MILLION // 4,
                 both_ways(Target(1.0, workers=(2,))), name, headline=False,
                 sample=measure.cpu_on_one_core))


def pattern(name: str, title: str, count: int, ratio: float = 1.0) -> Case:
    return Case(name, title, count, both_ways(Target(ratio)), headline=False)


def spike(name: str, title: str, count: int) -> Case:
    return Case(name, title, count, limit=10, limit_workers=(1, 2), sample=measure.percent_kept,
                unit="%", once=True)


def on_each(one_worker: float, two_workers: float) -> tuple[Target, Target]:
    return on_one(one_worker), Target(two_workers, workers=(2,))


def on_one(ratio: float, peer: str = "tokio", subject: str = "edo") -> Target:
    return Target(ratio, (peer,), (1,), subject)


def serving(name: str, title: str, workload: str, mode: str) -> list[Case]:
    targets = Target(1.0, ("tokio", "monoio", "libuv")), Target(1.05, ("liburing",))
    return [Case(f"{name}-{clients}", f"{title}, {clients:,} connections", clients, targets,
                 workload, REAL, sample=partial(measure.cpu_per_request, mode))
            for clients in (64, 5000)]


def latency(name: str, title: str, workload: str, mode: str) -> Case:
    """These vary too much from round to round to be shown without their spread."""
    return Case(name, title, 60, (Target(1.0),), workload, REAL, headline=False, unit="µs",
                sample=partial(measure.p99_at_half_load, mode))


def speed_up(subject: str) -> tuple[Target]:
    return (Target(0.55, (subject,), (2,), subject, peer_workers=1),)


FLAT = (Target(1.25, ("edo",), subject="edo-10x"),)
MILLION = 1_024_000  # about, and divisible among 64 groups of 64 tasks

CASES = (
    Case("spawn", "spawn and join, batches of 1,000", 2_000_000, both_ways(Target(0.5)),
         backends=NO_IO),
    Case("skynet", "a tree of spawns with a million leaves", 1_000_000, both_ways(Target(0.4))),
    Case("thread-spawn", "spawn from a plain thread", 500_000, both_ways(*on_each(0.8, 0.9))),
    Case("run", "start and end a run", 1000, on_each(3, 1.2), headline=False),
    Case("sleepers", "100,000 tasks that each sleep once", 100_000, (Target(1.0, ("go",)),),
         backends=NO_IO),
    # With many more, the simulator would fail the run for spinning.
    Case("yield", "two tasks yielding", 1_500_000, both_ways(Target(0.15)), backends=NO_IO),
    Case("yield-many", "1,000 tasks yielding", 4_000_000, both_ways(Target(0.6)), backends=NO_IO),
    Case("yield-mixed", "1,000 tasks yielding from mixed call chains", 4_000_000, (Target(1.0),)),
    *talking("ping", "round trip over two channels of 1", MILLION, 0.8, on_one(0.35)),
    *talking("timed-ping", "round trip, a timeout on each receive", MILLION, 0.8, on_one(0.4)),
    *talking("fan-in", "four senders into a channel of 1,024", 4 * MILLION, 1.0, on_one(0.4),
             on_one(1.0, "go")),
    *talking("mutex", "contended mutex, 64 tasks", MILLION, 0.8, on_one(0.5)),
    Case("actor", "an actor with 64 clients and oneshot replies", MILLION,
         both_ways(*on_each(0.6, 0.9))),
    *notifying("notify", "two tasks notifying each other, spawned after 0.5 ms of work"),
    *notifying("notify-split", "two tasks notifying each other, spawned 0.5 ms of work apart"),
    Case("unix-ping", "round trip over a Unix pair", 50_000, both_ways(*on_each(0.9, 1.05))),
    Case("tokens", "cancel 100 tokens that tasks await", 500_000, both_ways(*on_each(0.6, 0.8))),
    Case("tokens-alone", "make, cancel and await a token in one task", 2_000_000,
         both_ways(*on_each(0.6, 0.8)), headline=False),
    pattern("fan-out", "fan-out to a set of 100 tasks, and back", 1_000_000),
    pattern("pool", "tasks limited to 64 by a semaphore", MILLION),
    pattern("pipeline", "a pipeline of 8 stages", 500_000),
    pattern("broadcast", "broadcast to 64 subscribers", 4 * MILLION),
    pattern("burst", "bursts of 64 CPU-bound tasks", 3200, 1.05),
    pattern("beside", "a spawner that computes beside its child", 1500, 1.05),
    Case("skewed", "64 long-lived tasks, the busy ones on one worker", 3200,
         (Target(1.05, workers=(2,), subject=MIGRATABLE),)),
    Case("heartbeat", "99th percentile of a heartbeat's lateness, beside 1,000 busy tasks", 300,
         (Target(0.1),), headline=False, sample=measure.p99_lateness, unit="µs"),
    Case("yield-if-due", "yield if the time slice is used up", 50_000_000, limit=5),
    *serving("hello", "HTTP hello", "http-server", "hello"),
    Case("hello-idling", "HTTP hello, 64 connections that idle between requests", 64,
         (Target(1.0),), "idling-server", headline=False,
         sample=partial(measure.cpu_per_request, "hello")),
    *serving("echo", "1 KiB echo", "echo-server", "echo"),
    Case("connect", "connect, one request, close", 16, (Target(1.0),), "http-server", REAL,
         sample=partial(measure.cpu_per_request, "connect")),
    latency("latency", "99th percentile at half load", "http-server", "hello"),
    latency("latency-heavy", "99th percentile, a tenth CPU-heavy", "heavy-server", "heavy"),
    Case("http-in-process", "HTTP hello, 64 clients in the same process", 50_000, backends=ALL),
    Case("cached-read", "cached 4 KiB file read", 30_000, (Target(0.2),), backends=ALL),
    Case("append", "4 KiB append and sync, 16 writers", 2400, (Target(1.0),), backends=ALL),
    Case("compute", "CPU-bound tasks, on 2 workers and on 1", 6400, speed_up("edo")),
    Case("idle", "memory of an idle task", 1_000_000, limit=5.4, sample=measure.kib_per_operation,
         unit="KiB", once=True, fit=measure.tasks_that_fit),
    Case("idle-connection", "memory of an idle connection", 5000, workload="http-server", limit=6,
         sample=measure.kib_per_connection, unit="KiB", once=True),
    Case("idle-client", "memory of an idle client of edo_serve", 5000, (Target(1.0),),
         "idling-server", headline=False, sample=measure.kib_per_connection, unit="KiB", once=True),
    Case("skynet-memory", "peak memory of the tree of spawns", 1_000_000, workload="skynet",
         limit=64, limit_workers=(1, 2), sample=measure.peak_megabytes, unit="MB"),
    spike("task-spike", "memory kept 10 s after a spike of tasks", 200_000),
    spike("channel-spike", "memory kept 10 s after a channel is drained", 8_000_000),
    Case("more-spawns", "task, in batches of 1,000", 2_000_000, FLAT, "spawn",
         tenfold=("spawn-10000", 2_000_000)),
    Case("more-sleepers", "task and timer, of 100,000 sleepers", 100_000, FLAT, "sleepers",
         tenfold=("sleepers", 1_000_000)),
    Case("more-timers", "round trip with timeouts, beside 1,000 timers", 2 * MILLION, FLAT,
         "timed-ping-1000", tenfold=("timed-ping-10000", 2 * MILLION)),
    Case("more-connections", "HTTP hello, on 500 connections", 500, FLAT, "http-server",
         sample=partial(measure.cpu_per_request, "hello"), tenfold=("http-server", 5000)),
    Case("sim-sleep", "simulated sleep and wake-up", 1_000_000,
         (on_one(0.4, "paused tokio", "edo-sim"),)),
    Case("sim-tcp", "simulated TCP round trip", 300_000,
         (on_one(0.1, "turmoil", "edo-sim"), on_one(0.5, "madsim", "edo-sim"))),
    *(Case(f"sim-tcp-{nodes}", f"TCP round trip beside {nodes:,} idle nodes", 1_000_000,
           backends=SIMULATOR) for nodes in (10, 100, 1000)),
    Case("sweep", "a sweep, on 2 cores and on 1", 200, speed_up("edo-sim")),
)
