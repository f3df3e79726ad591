"""A case's samples, and the figures that they are reduced to."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from cases import Case, Target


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
        return interquartile_range(self.samples) / 2 / self.median


@dataclass(frozen=True)
class Comparison:
    subject: Series
    peer: Series
    target: Target

    @property
    def ratios(self) -> list[float]:
        """Taken round by round, since a machine's speed changes less within one."""
        return [ours / theirs for ours, theirs in zip(self.subject.samples, self.peer.samples)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def error(self) -> float:
        """Half the width of the median's 95% confidence interval, as in a notched box plot."""
        return 1.57 * interquartile_range(self.ratios) / math.sqrt(len(self.ratios))

    @property
    def met(self) -> bool:
        return self.target.ratio is None or self.ratio <= self.target.ratio


@dataclass(frozen=True)
class Result:
    case: Case
    count: int
    why_fewer: str  # why count is less than the case's, if it is
    series: list[Series]
    failures: list[str]  # of the runtimes that have no series

    def best(self, workers: int, *runtimes: str) -> Series | None:
        """None unless all of them were measured."""
        found = [one for one in self.series if one.workers == workers and one.runtime in runtimes]
        if {one.runtime for one in found} != set(runtimes):
            return None
        return min(found, key=lambda one: one.median)

    def comparisons(self) -> list[Comparison]:
        return [Comparison(subject, peer, target)
                for target in self.case.targets for workers in target.workers
                if (subject := self.best(workers, target.subject))
                and (peer := self.best(target.peer_workers or workers, *target.peers))]

    def with_tokio(self, subject: str) -> dict[int, Comparison]:
        """By the number of workers."""
        return {one.subject.workers: one for one in self.comparisons()
                if one.target.subject == subject and one.target.peers == ("tokio",)}

    def limited(self) -> list[tuple[Series, bool]]:
        """The series that have a limit, and whether each keeps it."""
        if self.case.limit is None:
            return []
        return [(one, one.median <= self.case.limit) for workers in self.case.limit_workers
                if (one := self.best(workers, "edo"))]


def times_with_tokio(results: Sequence[Result], subject: str) -> list[Comparison]:
    """What the geometric mean is taken over: times, and no percentiles or memory."""
    return [one for result in results if result.case.unit == "ns"
            for one in result.with_tokio(subject).values()]


def interquartile_range(samples: Sequence[float]) -> float:
    if len(samples) < 2:
        return 0
    low, _, high = statistics.quantiles(samples, method="inclusive")
    return high - low
