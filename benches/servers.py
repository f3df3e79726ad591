"""Measures servers under load. All of them are up at once and take short slices of it in turn, so
that a machine whose speed wanders slows each alike."""

import contextlib
import math
import operator
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import machine
import processes
from measure import PATIENCE_SECONDS, Trial, check_hello

_full_rates: dict[tuple[str, int], int] = {}


@dataclass(frozen=True)
class Load:
    """A slice's figure is the server's CPU time for each request, in nanoseconds."""

    mode: str  # of bench-load
    requests: int  # in a slice
    slices: int  # in a round
    paced: bool = False  # it is the 99th percentile at half load, in microseconds


class Server:
    """One that is running, and its clients."""

    def __init__(self, load: Load, trial: Trial, ask: Callable[[str], dict[str, int]]) -> None:
        self.load, self.trial, self.ask = load, trial, ask
        self.figures: list[float] = []

    def connect(self, share: float) -> None:
        self.ask(f"{math.ceil(share * self.trial.count)} 0 0")

    def run(self, rate: int = 0) -> dict[str, int]:
        return self.ask(f"{self.trial.count} {self.load.requests} {rate}")

    def take_slice(self) -> None:
        if self.load.paced:
            self.figures.append(self.run(self.full_rate() // 2)["p99"] / 1000)
        else:
            totals = self.run()
            self.figures.append(totals["cpu"] / totals["requests"])

    def full_rate(self) -> int:
        """The first server to be asked sets it for all."""
        key = self.load.mode, self.trial.workers
        if key not in _full_rates:
            laps = (self.run() for _ in range(9))
            _full_rates[key] = int(statistics.median(lap["requests"] * 1e9 / lap["nanoseconds"]
                                                     for lap in laps))
        return _full_rates[key]


def without_drift(servers: Sequence[Server]) -> list[float]:
    """A figure for each, by a step of median polish: a slice counts in proportion to the others'
    slices of the same pass. Plain medians could come from times when the machine's speed differed.
    """
    levels = [statistics.median(one_pass) for one_pass in zip(*(one.figures for one in servers))]
    shares = (map(operator.truediv, one.figures, levels) for one in servers)
    return [statistics.median(levels) * statistics.median(share) for share in shares]


@contextlib.contextmanager
def started(load: Load, trial: Trial) -> Iterator[Server]:
    with processes.server(trial.command()) as (pid, port):
        if load.mode != "echo":
            check_hello(port)
        command = processes.pinned(["benches/bench-load", load.mode, str(pid), str(port)],
                                   machine.CPUS[-1:])
        with processes.dialogue(command, PATIENCE_SECONDS) as ask:
            yield Server(load, trial, ask)
