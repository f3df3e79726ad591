"""Measures edo beside its peers, and its two backends beside each other."""

import argparse
import os
import resource
import sys
from pathlib import Path

import report
from cases import CASES
from processes import print_figures
from results import run_case
from runtimes import RUNTIMES


def parse_arguments() -> argparse.Namespace:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE",
                        help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--build", type=Path, required=True, metavar="DIR",
                        help="a release build made with -Dbenches=true")
    parser.add_argument("--rounds", type=int, default=11, metavar="N",
                        help="samples of each figure (default: %(default)s)")
    parser.add_argument("--json", action="store_true",
                        help="print JSON, with every sample, in place of Markdown")
    arguments = parser.parse_intermixed_args()
    for name in arguments.cases:
        if name not in names:
            parser.error(f"no case is named {name!r}; there are {', '.join(names)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def benchmark(arguments: argparse.Namespace) -> str:
    cases = [case for case in CASES if not arguments.cases or case.name in arguments.cases]
    build = arguments.build.resolve()
    os.chdir(build)  # where the load generator is, and a disk for the files
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    needed = {name for case in cases for name, _ in case.entrants()}
    runtimes = {name: prepare(build) for name, prepare in RUNTIMES.items() if name in needed}
    results = [run_case(case, runtimes, arguments.rounds) for case in cases]
    versions = {name: runtime.version for name, runtime in runtimes.items()}
    as_json = report.as_json(results, versions, arguments.rounds)
    (build / "figures.json").write_text(as_json + "\n")
    return as_json if arguments.json else report.as_markdown(results, versions, arguments.rounds)


def main() -> int:
    arguments = parse_arguments()
    return print_figures(lambda: benchmark(arguments))


if __name__ == "__main__":
    sys.exit(main())
