"""Plants each bug in turn and measures how well a sweep finds it. Then sweeps without any."""

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any, Sequence

import sweeps
from bugs import BUGS, Bug
from sweeps import Sweep, check_of, duration, has_reason, number

STRIDE = 1_000_000  # between the first seeds of two starts
DEFAULT_MAX_SEEDS = 1000  # the runner's


def sweep(program: Path, test: str, bug: str, *flags: object) -> Sweep:
    """Runs one test with that bug planted, or with none for ""."""
    return sweeps.run(program, test, *flags, variables={"ZOO_BUG": bug})


def shrink(program: Path, bug: Bug, seed: str) -> tuple[str, str | None]:
    """Gives the number of faults that are left, and the command that replays them."""
    story = program.parent / f"{bug.name}.story"
    story.unlink(missing_ok=True)
    failure = sweep(program, bug.test, bug.name, "--seed", seed, "--shrink", story).failure
    if not failure or not story.exists():
        return "-", None
    return str(sweeps.count_lines(story, "fault")), failure["story_replay"]


def program_of(bug: Bug, race_build: bool) -> str:
    return f"{bug.program}-race" if race_build else bug.program


def median_and_worst(values: Sequence[float], spec: str) -> str:
    worst = f" ({max(values):{spec}})" if len(values) > 1 else ""
    return f"{statistics.median(values):{spec}}{worst}"


class Zoo:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.width = max(len(bug.name) for bug in options.bugs)
        self.seeds_used: dict[tuple[str, str], int] = {}  # by program and test
        self.replays: list[str] = []

    def row(self, name: str, *cells: object) -> None:
        padded = [f"{cell:>{width}}" for cell, width in zip(cells, (12, 6, 6, 14, 14, 8, 6, 0))]
        print(f"{name:{self.width}}", *padded, sep="  ", flush=True)

    def sample(self, program: Path, bug: Bug, first: Sweep) -> Sweep:
        """The sweep to take the bug's share from."""
        options = self.options
        if first.runs >= options.sample or first.seconds >= options.sample_time:
            return first
        more = sweep(program, bug.test, bug.name, "--seed", options.seed, "--keep-going",
                     "--seeds", options.sample, "--time-budget", f"{options.sample_time:f}")
        return max(first, more, key=lambda one: one.runs)

    def hunt(self, bug: Bug) -> bool:
        options = self.options
        race_build = options.build == "edo-sim-race" if options.build else bug.race_build
        build = "edo-sim-race" if race_build else "edo-sim"
        program = options.programs / program_of(bug, race_build)
        key = program.name, bug.test
        seeds = [(options.seed + start * STRIDE) % 2**64 for start in range(options.starts)]
        finds: list[Sweep] = []
        failures: list[dict[str, Any]] = []
        by_default = 0
        for seed in seeds:
            # A default sweep. With no other flag, --seed would run that seed alone.
            find = sweep(program, bug.test, bug.name, "--seed", seed,
                         "--max-seeds", DEFAULT_MAX_SEEDS)
            by_default += find.failed
            if not find.failure:
                find = sweep(program, bug.test, bug.name, "--seed", seed,
                             "--time-budget", f"{options.limit:f}")
            if not find.failure:
                self.use_seeds(key, min(find.runs, options.sample))
                self.row(bug.name, build, "-", find.runs, "-", "-", "-", "-",
                         f"NOT FOUND in {options.limit:g} s from seed {seed}")
                return False
            finds.append(find)
            failures.append(find.failure)

        sample = self.sample(program, bug, finds[0])
        self.use_seeds(key, sample.runs)
        wrong = [failure for failure in failures if not has_reason(failure, bug.reason)]
        shown = (wrong or failures)[0]
        times = [find.cpu_seconds for find in finds]
        slow = race_build == bug.race_build and max(times) > bug.cpu_limit
        complaint = "WRONG REASON: " if wrong else f"OVER {bug.cpu_limit:g} s: " if slow else ""
        faults, story = shrink(program, bug, shown["runs"][0]["seed"])
        self.row(bug.name, build, f"{100 * sample.failed / sample.runs:.3g}%", sample.runs,
                 median_and_worst([find.runs for find in finds], ".0f"),
                 median_and_worst(times, ".2f"), f"{by_default}/{len(seeds)}", faults,
                 complaint + check_of(shown))
        self.replays.append(f"# {bug.description}")
        self.replays += [f"ZOO_BUG={bug.name} {command}"
                         for command in (shown["replay"], story) if command]
        return not complaint

    def use_seeds(self, key: tuple[str, str], count: int) -> None:
        self.seeds_used[key] = max(self.seeds_used.get(key, 1), count)

    def sweep_clean(self, program: str, test: str, seeds: int) -> bool:
        """Covers every seed that found one of the test's bugs, to show that the bug was why."""
        clean = sweep(self.options.programs / program, test, "", "--seed", self.options.seed,
                      "--seeds", seeds)
        if clean.failure:
            print(f"{test}: FAILED: {check_of(clean.failure)}\n  {clean.failure['replay']}")
        else:
            print(f"{test}: {clean.runs} seeds passed", flush=True)
        return not clean.failure

    def run(self) -> bool:
        print(f"From seed {self.options.seed}, with the tests' faults on:\n")
        self.row("bug", "build", "share", "of", "seeds to find", "CPU seconds", "default", "faults",
                 "caught by")
        found = [self.hunt(bug) for bug in self.options.bugs]
        if self.replays:
            print("\nTo replay each find, as it was and shrunk:\n", *self.replays, sep="\n")
        print("\nWith the switches off:\n", flush=True)
        clean = [self.sweep_clean(*key, seeds) for key, seeds in self.seeds_used.items()]
        print(f"\nfound {sum(found)} of {len(found)}; "
              f"with the switches off, {sum(clean)} of {len(clean)} tests passed")
        return all(found + clean)


def bug_named(name: str) -> Bug:
    for bug in BUGS:
        if bug.name == name:
            return bug
    raise argparse.ArgumentTypeError(
        f'there is no bug "{name}"; there are {", ".join(bug.name for bug in BUGS)}')


def parse_arguments() -> argparse.Namespace:
    width = max(len(bug.name) for bug in BUGS)
    parser = argparse.ArgumentParser(
        prog="./dev zoo", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="bugs:\n" + "\n".join(f"  {bug.name:{width}}  {bug.description}" for bug in BUGS))
    parser.add_argument("bugs", nargs="*", type=bug_named, metavar="BUG", help="default: all")
    parser.add_argument("--seed", type=lambda text: number(text, 0), default=1, metavar="N",
                        help="the first seed (1)")
    parser.add_argument("--starts", type=lambda text: number(text, 1), default=1, metavar="N",
                        help="look for each bug from so many first seeds, a million apart (1)")
    parser.add_argument("--build", choices=["edo-sim", "edo-sim-race"],
                        help="default: for each bug, one that finds it in time")
    parser.add_argument("--limit", type=duration, default=60, metavar="SECONDS",
                        help="how long to look for a bug that a default sweep misses (60)")
    parser.add_argument("--sample", type=lambda text: number(text, 1), default=1000, metavar="N",
                        help="take a share from at most so many seeds (1000)")
    parser.add_argument("--sample-time", type=duration, default=5, metavar="SECONDS",
                        help="and in at most so long (5)")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    options.bugs = list(dict.fromkeys(options.bugs)) or BUGS
    return options


if __name__ == "__main__":
    sys.exit(sweeps.exit_status("zoo", lambda: Zoo(parse_arguments()).run()))
