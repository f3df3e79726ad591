"""Counts what a spawn, a wake and a completion cost with 2, 8 and 64 workers."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import machine
import report
from processes import Failure, last_record, pinned, print_figures

CASES = {
    "spawn": "spawn and join, batches of 1,000",
    "spawn-on-each": "spawn on another worker, finish and be joined",
    "notify-ring": "wake a task on another worker",
    "pipe-ring": "complete a read on another worker",
}
WORKERS = 2, 8, 64
COUNT = 8000  # whole batches, and whole laps
FLAT = 1.25
# On one core, where a thread that is woken does not preempt its waker. Each hand-over then finds
# the next worker asleep, however many there are.
IN_TURN = pinned(["chrt", "--batch", "0"], machine.CPUS[:1])


def instructions(build: Path, arguments: list[str]) -> int:
    with tempfile.NamedTemporaryFile("r") as profile:
        # Valgrind lets no other thread run while one waits in io_uring.
        last_record([*IN_TURN, "env", "EDO_DRIVER=epoll", "valgrind", "--quiet", "--tool=callgrind",
                     "--fair-sched=yes", f"--callgrind-out-file={profile.name}",
                     str(build / "benches/bench-cores"), *arguments])
        return next(int(line.split()[1]) for line in profile if line.startswith("summary:"))


def shared_writes(build: Path, arguments: list[str]) -> int:
    writes = last_record([*IN_TURN, str(build / "benches/bench-cores"),
                          *arguments])["shared_writes"]
    if not writes:
        raise Failure(f"{build} was not compiled with -fsanitize=thread")
    return writes


def per_operation(total: Callable[[list[str]], int], workload: str, workers: int) -> float:
    """The difference between two runs leaves out their start and their end."""
    short, long = (total([workload, str(workers), str(count)]) for count in (COUNT, 2 * COUNT))
    return (long - short) / COUNT


def benchmark(arguments: argparse.Namespace) -> str:
    rows = []
    for unit, total in (("instructions", partial(instructions, arguments.build)),
                        ("shared lines written", partial(shared_writes, arguments.instrumented))):
        for name in arguments.cases or CASES:
            print(f"{name}: {unit}", file=sys.stderr)
            counts = [statistics.median(per_operation(total, name, workers)
                                        for _ in range(arguments.rounds)) for workers in WORKERS]
            # Less than one more for each operation is no growth, however small the first count.
            flat = max(counts) <= max(FLAT * counts[0], counts[0] + 1)
            rows.append([CASES[name], unit, *(f"{count:,.1f}" for count in counts),
                         report.verdict(flat)])
    return report.table(["for each", "count", *(f"{n} workers" for n in WORKERS), "flat"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE",
                        help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--build", type=Path, required=True, metavar="DIR",
                        help="a release build made with -Dbenches=true")
    parser.add_argument("--instrumented", type=Path, required=True, metavar="DIR",
                        help="the same, compiled but not linked with -fsanitize=thread")
    parser.add_argument("--rounds", type=int, default=3, metavar="N",
                        help="samples of each count (default: %(default)s)")
    arguments = parser.parse_intermixed_args()
    for name in arguments.cases:
        if name not in CASES:
            parser.error(f"no case is named {name!r}; there are {', '.join(CASES)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return print_figures(lambda: benchmark(arguments))


if __name__ == "__main__":
    sys.exit(main())
