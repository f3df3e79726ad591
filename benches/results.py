"""Takes a case's samples in alternating rounds, and reduces them to figures."""

import statistics
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from cases import Case
from measure import Trial
from runtimes import Runtime


@dataclass(frozen=True)
class Series:
    """The samples of one variant of a runtime, one from each round."""

    runtime: str
    variant: str
    workers: int
    samples: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """Half the interquartile range, as a share of the median."""
        if len(self.samples) < 2:
            return 0
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return (high - low) / 2 / self.median


@dataclass(frozen=True)
class Comparison:
    subject: Series
    peer: Series
    target: float
    against: str  # the peers of which that one was the best

    @property
    def ratio(self) -> float:
        """Taken round by round, since a machine's speed changes less within one."""
        return statistics.median(ours / theirs for ours, theirs
                                 in zip(self.subject.samples, self.peer.samples))

    @property
    def met(self) -> bool:
        return self.ratio <= self.target


@dataclass(frozen=True)
class Result:
    case: Case
    count: int
    why_fewer: str  # why count is less than the case's, if it is
    series: list[Series]

    def best(self, workers: int, *runtimes: str) -> Series:
        return min((one for one in self.series
                    if one.workers == workers and one.runtime in runtimes),
                   key=lambda one: one.median)

    def comparisons(self) -> list[Comparison]:
        return [Comparison(self.best(workers, target.subject),
                           self.best(target.peer_workers or workers, *target.peers), target.ratio,
                           "the best runtime" if len(target.peers) > 1 else target.peers[0])
                for target in self.case.targets for workers in target.workers]

    def limited(self) -> list[tuple[Series, bool]]:
        """The series that have a limit, and whether each keeps it."""
        if self.case.limit is None:
            return []
        return [(one, one.median <= self.case.limit)
                for one in (self.best(workers, "edo") for workers in self.case.limit_workers)]


def run_case(case: Case, runtimes: Mapping[str, Runtime], rounds: int) -> Result:
    count, why_fewer = case.fit(case.count) if case.fit else (case.count, "")
    turns = [(Series(name, variant.name, workers, []),
              Trial(variant.command, workload, workers, size))
             for name, workers in case.entrants()
             for workload, size in [case.work_of(name, count)]
             for variant in runtimes[name].variants
             if workers == 1 or not variant.single_threaded]
    rounds = 1 if case.once else rounds
    for number in range(rounds):
        print(f"{case.name}: round {number + 1} of {rounds}", file=sys.stderr)
        # Back and forth, so that a machine that speeds up or slows down favours no one.
        for series, trial in reversed(turns) if number % 2 else turns:
            series.samples.append(case.sample(trial))
    return Result(case, count, why_fewer, [series for series, _ in turns])
