"""What is measured, and the targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import measure
from servers import Load

EPOLL, MIGRATABLE = "edo-epoll", "edo-migratable"
CEILING, EPOLL_CEILING = 1.05, 1.15  # against tokio, where a case has no lower target
MILLION = 1_024_000  # about, and divisible among 64 groups of 64 tasks


@dataclass(frozen=True)
class Target:
    """On each number of workers, subject costs at most ratio × the best of the peers."""

    ratio: float | None  # None only shows the ratio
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
    sample: Callable[[measure.Trial], float] | Load = measure.time_per_operation
    unit: str = "ns"
    seconds: float = 7  # for its rounds; 0 if the figure does not vary, and one round is enough
    limit: float | None = None  # for a cost that is no ratio: the most
    limit_workers: tuple[int, ...] = (1,)
    fit: Callable[[int], tuple[int, str]] | None = None  # lowers count, and says why
    instead: tuple[str, str, int] | None = None  # a runtime, and its own workload and count
    needs_threads: bool = False  # a peer's single-threaded variant cannot run it

    def work_of(self, runtime: str, count: int) -> tuple[str, int]:
        if self.instead and runtime == self.instead[0]:
            return self.instead[1:]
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
        return list(dict.fromkeys(sorted(wanted, key=lambda entrant: entrant[1])))


def on_drivers(one_worker: float | None, two_workers: float | None) -> tuple[Target, ...]:
    """Against tokio. None leaves that number of workers out."""
    return tuple(Target(most, workers=(workers,), subject=subject)
                 for workers, ratio in ((1, one_worker), (2, two_workers)) if ratio
                 for subject, most in (("edo", ratio), (EPOLL, max(ratio, EPOLL_CEILING))))


def on_one(ratio: float | None, peer: str = "tokio", subject: str = "edo") -> Target:
    return Target(ratio, (peer,), (1,), subject)


def scheduling(name: str, title: str, count: int, one_worker: float | None, two_workers: float,
               *more: Target) -> Case:
    """Migratable tasks have the same targets as pinned ones."""
    targets = on_drivers(one_worker, two_workers)
    moving = (replace(one, subject=MIGRATABLE) for one in targets if one.subject == "edo")
    return Case(name, title, count, (*targets, *moving, *more))


def talking(name: str, title: str, count: int, alone: float, in_groups: float,
            *more: Target) -> tuple[Case, Case]:
    return (scheduling(name, title, count, alone, CEILING, *more),
            scheduling(f"{name}-groups", f"{title}, 64 groups", 2 * MILLION, None, in_groups))


def notifying(name: str, title: str) -> tuple[Case, Case]:
    one_core = scheduling(f"{name}-one-core", f"{title}, one core", MILLION // 4, None, 1.0)
    return (scheduling(name, title, MILLION // 2, 0.5, 0.6),
            replace(one_core, workload=name, sample=measure.cpu_on_one_core, seconds=3))


def feature(name: str, title: str, count: int, ratio: float = CEILING) -> Case:
    return Case(name, title, count, on_drivers(ratio, ratio), seconds=4)


def in_cpu_time(case: Case) -> Case:
    return replace(case, sample=measure.cpu_per_operation)


def call(name: str, title: str, count: int, ratio: float = CEILING) -> Case:
    """One that never waits, so that neither the driver nor a second worker has a part in it."""
    return Case(name, title, count, (on_one(ratio),), seconds=1.5)


def serving(name: str, title: str) -> tuple[Case, Case]:
    targets = (*on_drivers(0.95, 0.95), Target(0.95, ("tokio", "monoio", "libuv")),
               Target(1.03, ("liburing",)), Target(None, ("edo-again",)))
    workload = "echo-server" if name == "echo" else "http-server"
    return (Case(f"{name}-64", f"{title}, 64 connections", 64, targets, workload,
                 Load(name, 640, 5), seconds=32),
            Case(f"{name}-5000", f"{title}, 5,000 connections", 5000, targets, workload,
                 Load(name, 5000, 7), seconds=100))


def latency(name: str, title: str, workload: str, mode: str) -> Case:
    return Case(name, title, 60, on_drivers(1.0, 1.0), workload, Load(mode, 1200, 7, paced=True),
                "µs", seconds=18)


def spike(name: str, title: str, count: int) -> Case:
    return Case(name, title, count, limit=10, limit_workers=(1, 2), sample=measure.percent_kept,
                unit="%", seconds=0)


def tenfold(name: str, title: str, workload: str, count: int, more: tuple[str, int]) -> Case:
    return Case(name, title, count, (Target(1.25, ("edo",), subject="edo-10x"),), workload,
                instead=("edo-10x", *more), seconds=6)


def speed_up(name: str, title: str, count: int, subject: str) -> Case:
    return Case(name, title, count, (Target(0.55, (subject,), (2,), subject, peer_workers=1),),
                seconds=4)


SIMULATED = on_one(None, "edo", "edo-sim")

TASKS = (
    scheduling("spawn", "spawn and join, batches of 1,000", 1_000_000, 0.5, 0.5, SIMULATED),
    scheduling("skynet", "a tree of a million spawns", 1_000_000, 0.4, 0.4),
    scheduling("thread-spawn", "spawn from a plain thread", 200_000, 0.8, 0.9),
    Case("run", "start and end a run", 500, on_drivers(3, 1.2), seconds=4),
    # With many more, the simulator would fail the run for spinning.
    scheduling("yield", "two tasks yielding", 1_500_000, 0.15, 0.15),
    scheduling("yield-many", "1,000 tasks yielding", 3_000_000, 0.6, 0.6),
    Case("yield-mixed", "1,000 yielding from mixed call chains", 3_000_000, on_drivers(1.0, 1.0)),
    *talking("ping", "channel round trip", MILLION // 2, 0.35, 0.8, SIMULATED),
    *talking("timed-ping", "round trip with timeouts", MILLION // 4, 0.4, 0.8),
    *talking("fan-in", "four senders, one channel", 2 * MILLION, 0.4, 1.0, on_one(1.0, "go")),
    *talking("mutex", "contended mutex", MILLION // 2, 0.5, 0.8),
    scheduling("actor", "an actor with 64 clients", MILLION // 2, 0.6, 0.9),
    *notifying("notify", "notify in turn"),
    *notifying("notify-split", "notify, spawned apart"),
    scheduling("tokens", "cancel 100 awaited tokens", 300_000, 0.6, 0.8),
    scheduling("tokens-alone", "make, cancel and await a token", 1_000_000, 0.6, 0.8),
    scheduling("fan-out", "fan-out to 100 tasks, and back", 500_000, 1.0, 1.0),
    scheduling("pool", "tasks limited by a semaphore", MILLION // 2, 1.0, 1.0),
    scheduling("pipeline", "a pipeline of 8 stages", 200_000, 1.0, 1.0),
    scheduling("broadcast", "broadcast to 64 subscribers", 2 * MILLION, 1.0, 1.0),
    scheduling("burst", "bursts of 64 CPU-bound tasks", 1280, CEILING, CEILING),
    scheduling("beside", "computing beside a child", 500, CEILING, CEILING),
    Case("skewed", "busy tasks, all on one worker", 3200,
         (Target(None, workers=(2,)), Target(CEILING, workers=(2,), subject=MIGRATABLE)),
         seconds=4),
    Case("heartbeat", "99th percentile of a heartbeat's lateness", 100, (Target(0.1),),
         sample=measure.p99_lateness, unit="µs"),
    call("mutex-alone", "uncontended mutex", 3_000_000),
    feature("rwlock", "contended read-write lock", 320_000),
    feature("barrier", "64 tasks at a barrier", 320_000),
    call("waitgroup", "add to, leave and await a wait group", 1_500_000),
    call("task-local", "read a task-local", 20_000_000),
    feature("watch", "round trip over two watches", 200_000),
    feature("select-channels", "select on two channels", 600_000),
    in_cpu_time(feature("interval", "ticks of 1,000 intervals", 60_000)),
    feature("abort", "abort sleeping tasks", 200_000),
    feature("blocking", "a blocking job", 3000),
    replace(feature("block-in-place", "block in place", 3000), needs_threads=True),
    replace(feature("block-asleep", "block in place for 100 µs", 300), needs_threads=True),
    feature("cond", "turns by a condition variable", 400_000),
    call("once", "call a once that has run", 15_000_000),
    call("once-first", "make and run a once", 1_000_000),
    feature("batches", "a channel in batches of 64", 3_000_000),
    call("unbounded", "fill and drain an unbounded channel", 1_500_000),
    feature("dormant", "wake 100 dormant tasks", 200_000),
)

STREAMS = (
    scheduling("unix-ping", "Unix round trip", 10_000, 0.9, CEILING),
    feature("unix-bulk", "Unix bulk", 4000),
    feature("pipe-ping", "pipe round trip", 10_000, 0.8),
    feature("pipe-bulk", "pipe bulk", 2500, 1.0),
    feature("tcp-ping", "TCP round trip", 4000),
    feature("tcp-ping:16384", "TCP round trip, 16 KiB", 3000),
    feature("tcp-bulk", "TCP bulk", 2500),
    feature("select-ping", "round trip through select", 4000, 0.75),
    feature("select-many", "select among 16 sockets", 4000, 0.75),
    feature("pooled-ping", "round trip with pooled buffers", 4000),
    feature("poller-ping", "round trip on borrowed descriptors", 6000),
    feature("descriptor-ping", "a descriptor there and back", 4000),
    feature("writev", "vectored writes of 4 KiB", 20_000),
    feature("unix-connect", "Unix connect, accept and close", 3000),
    feature("tcp-connect", "TCP connect, accept and close", 1500),
    feature("proxy-ping", "round trip through a proxy", 2000, 0.85),
    feature("proxy-bulk", "bulk through a proxy", 1200),
    feature("copy-bulk", "bulk through a one-way copy", 1200),
    feature("tls-ping", "TLS round trip", 3000, 0.85),
    feature("tls-bulk", "TLS bulk", 700, 0.9),
    feature("tls-handshake", "TLS handshake", 50),
    feature("lines:32", "lines of 32 bytes", 2_000_000, 0.8),
    feature("lines:1024", "lines of 1 KiB", 200_000, 0.8),
    feature("frames:32", "frames of 32 bytes", 2_000_000),
    feature("writer:32", "buffered writes of 32 bytes", 3_000_000),
    feature("unix-datagram", "Unix datagram round trip", 8000),
    feature("udp-ping", "UDP round trip", 4000, 1.0),
    feature("udp-burst", "UDP, one at a time", 9600, 1.0),
    replace(feature("udp-batch", "UDP batches, against one at a time", 96_000, 0.15),
            instead=("tokio", "udp-burst", 9600)),
    replace(feature("udp-quinn", "UDP batches, against quinn-udp", 96_000), workload="udp-batch"),
)

SERVERS = (
    *serving("hello", "HTTP hello"),
    *serving("echo", "1 KiB echo"),
    Case("hello-idling", "HTTP hello, idling connections", 64, on_drivers(1.0, 1.0),
         "idling-server", Load("hello", 640, 5), seconds=14),
    Case("connect", "connect, one request, close", 16, on_drivers(1.0, 1.0), "http-server",
         Load("connect", 160, 5), seconds=14),
    latency("latency", "99th percentile at half load", "http-server", "hello"),
    latency("latency-heavy", "99th percentile, a tenth CPU-heavy", "heavy-server", "heavy"),
)

FILES = (
    feature("cached-read", "cached 4 KiB read", 10_000, 0.2),
    feature("cached-write", "cached 4 KiB write", 3000),
    feature("append", "append and sync, 16 writers", 640, 1.0),
    feature("fs-read:4096", "read a file of 4 KiB", 2500, 0.4),
    feature("fs-read:1048576", "read a file of 1 MiB", 500),
    feature("fs-write", "write a file of 4 KiB", 2000),
    feature("fs-replace", "replace a file durably", 60),
    feature("fs-stat", "stat", 3000, 0.4),
    feature("fs-create", "create and remove a file", 1000, 1.0),
    feature("fs-rename", "rename a file, and back", 1000),
    feature("fs-list:10", "list 10 names", 1500),
    feature("fs-list:1000", "list 1,000 names", 80),
    feature("send-file:16384", "a 16 KiB file to a socket", 2000, 0.6),
    feature("send-file:1048576", "a 1 MiB file to a socket", 150, 0.6),
)

CALLS = (
    in_cpu_time(feature("child", "spawn a child", 60, 1.0)),
    feature("signal", "catch a signal", 5000),
    feature("resolve", "look localhost up", 1500),
    call("log-file", "log to a file", 50_000, 1.1),
    call("log-pipe", "log to a pipe", 50_000, 1.1),
    call("crc32c:64", "CRC-32C of 64 bytes", 4_000_000, 1.0),
    call("crc32c:4096", "CRC-32C of 4 KiB", 150_000, 1.0),
    call("crc32c:1048576", "CRC-32C of 1 MiB", 800, 1.0),
    call("random-words", "a random word", 10_000_000, 0.8),
    call("random-bytes:16", "16 random bytes", 4_000_000, 0.8),
    call("random-bytes:4096", "4 KiB of random bytes", 25_000, 0.8),
    call("address", "parse and format an address", 250_000),
    call("clock", "read the clock", 1_500_000),
)

OTHERS = (
    Case("sleepers", "100,000 tasks that each sleep once", 100_000, (Target(1.0, ("go",)),)),
    Case("tls-resumed", "a resumed TLS handshake, and a full one", 100,
         (on_one(0.5, "edo-full"),), instead=("edo-full", "tls-handshake", 50), seconds=3),
    speed_up("compute", "CPU-bound tasks, on 2 workers and on 1", 3200, "edo"),
    Case("yield-if-due", "yield if the time slice is used up", 50_000_000, limit=5, seconds=1),
    Case("idle", "memory of an idle task, of a million", 1_000_000, limit=5.4,
         sample=measure.kib_per_operation, unit="KiB", seconds=0, fit=measure.tasks_that_fit),
    Case("idle-connection", "memory of an idle connection", 5000, workload="http-server", limit=6,
         sample=measure.kib_per_connection, unit="KiB", seconds=0),
    Case("idle-client", "memory of an idle client of edo_serve", 5000, (Target(1.0),),
         "idling-server", measure.kib_per_connection, "KiB", seconds=0),
    Case("skynet-memory", "peak memory of the tree of spawns", 1_000_000, workload="skynet",
         limit=64, limit_workers=(1, 2), sample=measure.peak_megabytes, unit="MB", seconds=1),
    spike("task-spike", "memory kept 10 s after a spike of tasks", 200_000),
    spike("channel-spike", "memory kept 10 s after a channel is drained", 8_000_000),
    tenfold("more-spawns", "spawn, batches of 10,000 and 1,000", "spawn", 2_000_000,
            ("spawn-10000", 2_000_000)),
    tenfold("more-sleepers", "a million sleepers and 100,000", "sleepers", 100_000,
            ("sleepers", 1_000_000)),
    tenfold("more-timers", "timeouts beside 10,000 timers and 1,000", "timed-ping-1000", MILLION,
            ("timed-ping-10000", MILLION)),
    replace(tenfold("more-connections", "HTTP hello, 5,000 connections and 500", "http-server", 500,
                    ("http-server", 5000)), sample=Load("hello", 5000, 4)),
    Case("http-in-process", "HTTP hello, clients in the same process", 20_000, (SIMULATED,),
         seconds=2),
    Case("sim-sleep", "simulated sleep and wake-up", 500_000,
         (on_one(0.4, "paused tokio", "edo-sim"),), seconds=3),
    Case("sim-tcp", "simulated TCP round trip", 100_000,
         (on_one(0.1, "turmoil", "edo-sim"), on_one(0.5, "madsim", "edo-sim")), seconds=4),
    Case("sim-tcp-1000", "the same beside 1,000 idle nodes and 100", 500_000,
         (on_one(None, "edo-sim-fewer", "edo-sim"),), seconds=3,
         instead=("edo-sim-fewer", "sim-tcp-100", 500_000)),
    speed_up("sweep", "a sweep, on 2 cores and on 1", 100, "edo-sim"),
)

GROUPS = {"Tasks": TASKS, "Streams and datagrams": STREAMS, "Servers": SERVERS, "Files": FILES,
          "Other calls": CALLS, "": OTHERS}
CASES = tuple(case for group in GROUPS.values() for case in group)
