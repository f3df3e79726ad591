"""Measures edo beside its peers, and its two backends beside each other."""

import argparse
import os
import resource
import shutil
import sys
from fnmatch import fnmatch
from pathlib import Path

import machine
import report
from cases import CASES, Case
from figures import Figures, load
from processes import FAILURES, Failure, print_figures
from rounds import run_case
from runtimes import RUNTIMES, Runtime


def parse_arguments() -> argparse.Namespace:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE",
                        help=f"any of {', '.join(names)} (default: all), or a pattern "
                        "such as 'tls-*'")
    parser.add_argument("--build", type=Path, required=True, metavar="DIR",
                        help="a release build made with -Dbenches=true")
    parser.add_argument("--rounds", type=int, metavar="N",
                        help="samples of each figure (default: as many as fit in the case's time)")
    parser.add_argument("--keep", action="store_true",
                        help="keep the last run's figures for the other cases")
    parser.add_argument("--json", action="store_true",
                        help="print JSON, with every sample, in place of Markdown")
    arguments = parser.parse_intermixed_args()
    for name in arguments.cases:
        if not any(is_chosen(case, name) for case in CASES):
            parser.error(f"no case is named {name!r}; there are {', '.join(names)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def is_chosen(case: Case, pattern: str) -> bool:
    """A name without its size chooses all sizes."""
    return fnmatch(case.name, pattern) or case.name.partition(":")[0] == pattern


def prepare(cases: list[Case], build: Path) -> dict[str, Runtime]:
    needed = {name for case in cases for name, _ in case.entrants()}
    runtimes = {}
    for name in filter(needed.__contains__, RUNTIMES):
        try:
            runtimes[name] = RUNTIMES[name](build)
        except FAILURES as error:
            print(f"bench: going on without {name}: {error}", file=sys.stderr)
    return runtimes


def benchmark(arguments: argparse.Namespace) -> str:
    cases = [case for case in CASES
             if any(is_chosen(case, pattern) for pattern in arguments.cases or ["*"])]
    build = arguments.build.resolve()
    path = build / "figures.json"
    figures = load(path) if arguments.keep else Figures(machine.describe())
    os.chdir(build)  # where the load generator is, and a disk for the files
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    runtimes = prepare(cases, build)
    figures.software.update({name: runtime.version for name, runtime in runtimes.items()
                             if not name.startswith("edo-")})
    for case in cases:
        figures.by_name[case.name] = run_case(case, runtimes, arguments.rounds)
        figures.save(path)
        for folder in build.glob("bench-*.tmp/"):  # of a workload that failed
            shutil.rmtree(folder, ignore_errors=True)
    text = figures.as_json() if arguments.json else report.as_markdown(figures)
    if figures.failures:
        print(text)
        raise Failure("some figures could not be taken")
    return text


def main() -> int:
    arguments = parse_arguments()
    return print_figures(lambda: benchmark(arguments))


if __name__ == "__main__":
    sys.exit(main())
