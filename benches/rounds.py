"""Takes a case's samples in alternating rounds. A runtime that fails drops out of that case."""

import contextlib
import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping

from cases import Case
from measure import Trial
from processes import FAILURES, Failure
from results import Result, Series
from runtimes import Runtime
from servers import Load, Server, started, without_drift

FEWEST_ROUNDS, MOST_ROUNDS = 3, 21
# A server with several workers keeps the luck of how its connections fell, and only more processes
# even that out. So servers go on until their ratios are steady, or their time is up.
MOST_SERVER_ROUNDS = 201
STEADY_ROUNDS, STEADY_ERROR = 7, 0.01

Turn = tuple[Series, Trial]


class Contest:
    def __init__(self, case: Case, runtimes: Mapping[str, Runtime], count: int) -> None:
        self.case = case
        self.steady: set[int] = set()  # numbers of workers that need no more rounds
        self.failures: dict[tuple[str, int], str] = {}
        self.turns: list[Turn] = []
        for name, workers in case.entrants():
            workload, size = case.work_of(name, count)
            with self.guard(name, workers):
                if name not in runtimes:
                    raise Failure("it could not be built")
                self.turns += [(Series(name, variant.name, workers, []),
                                Trial(variant.command, workload, workers, size))
                               for variant in runtimes[name].variants
                               if not variant.single_threaded
                               or workers == 1 and not case.needs_threads]

    @contextlib.contextmanager
    def guard(self, runtime: str, workers: int) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            text = f"{self.case.name}, {runtime} on {workers}: {error}"
            print(f"bench: {text}", file=sys.stderr)
            self.failures.setdefault((runtime, workers), text)

    def standing(self, turns: list[Turn]) -> Iterator[Turn]:
        return ((series, trial) for series, trial in turns
                if (series.runtime, series.workers) not in self.failures)

    def take_round(self, number: int) -> None:
        # Back and forth, so that a machine that speeds up or slows down favours no one.
        turns = self.turns[::-1] if number % 2 else self.turns
        if isinstance(self.case.sample, Load):
            for workers in sorted({series.workers for series, _ in turns} - self.steady):
                self.share_load(self.case.sample, [one for one in turns
                                                   if one[0].workers == workers])
            return
        for series, trial in self.standing(turns):
            with self.guard(series.runtime, series.workers):
                series.samples.append(self.case.sample(trial))

    def share_load(self, load: Load, turns: list[Turn]) -> None:
        with contextlib.ExitStack() as running:
            servers: dict[str, Server] = {}

            def for_each(act: Callable[[Server], object], shuffled: bool = True) -> None:
                order = random.sample(turns, len(turns)) if shuffled else turns
                for series, _ in self.standing(order):
                    with self.guard(series.runtime, series.workers):
                        act(servers[series.variant])

            for series, trial in self.standing(random.sample(turns, len(turns))):
                running.enter_context(self.guard(series.runtime, series.workers))  # for its end
                with self.guard(series.runtime, series.workers):
                    servers[series.variant] = running.enter_context(started(load, trial))
            # By turns, since the sockets that are made first cost a few percent more to use.
            steps = 1 + max(trial.count for _, trial in turns) // 250
            for step in range(steps):
                for_each(lambda server: server.connect((step + 1) / steps))
            for_each(Server.run)  # to warm up
            if load.paced:
                for_each(Server.full_rate, shuffled=False)
            for _ in range(load.slices):
                for_each(Server.take_slice)
            left = [series for series, _ in self.standing(turns)]
            for series, figure in zip(left, without_drift([servers[one.variant] for one in left])):
                series.samples.append(figure)

    def settle(self, result: Result) -> bool:
        """Notes the numbers of workers whose ratios are steady. Returns whether all are."""
        unsteady = {one.subject.workers for one in result.comparisons() if one.error > STEADY_ERROR}
        self.steady = {series.workers for series in result.series} - unsteady
        return not unsteady


def run_case(case: Case, runtimes: Mapping[str, Runtime], rounds: int | None) -> Result:
    """Without a number of rounds, takes as many as fit in the case's time."""
    count, why_fewer = case.fit(case.count) if case.fit else (case.count, "")
    contest = Contest(case, runtimes, count)
    serves = isinstance(case.sample, Load)
    most = rounds or (MOST_SERVER_ROUNDS if serves else MOST_ROUNDS)
    start = time.monotonic()
    for taken in range(1, 1 + (most if case.seconds else 1)):
        contest.take_round(taken - 1)
        spent = time.monotonic() - start
        result = Result(case, count, why_fewer,
                        [series for series, _ in contest.standing(contest.turns)],
                        list(contest.failures.values()))
        if rounds:
            continue
        if taken >= FEWEST_ROUNDS and spent + spent / taken > case.seconds:
            break
        if serves and taken >= STEADY_ROUNDS and contest.settle(result):
            break
    print(f"{case.name}: {taken} rounds in {spent:.1f} s", file=sys.stderr)
    return result
