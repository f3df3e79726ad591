"""Sweeps Debian's packages with ordinary tests, and shrinks what they find. Controls must pass."""

import argparse
import re
import sys
import time
from pathlib import Path
from typing import Any

import sweeps
from catalog import CONTROLS, FINDINGS, Control, Finding
from sweeps import check_of, duration, has_reason, number

FIRST_BATCH = 8  # seeds; each later batch is half as large as all before it
SHRINKS = 4  # each stops after 27 s, so a slow machine goes on from where it got to
CANARY_SEEDS = 4
CLUES = ("backtrace", "events")  # somebody else's program may give its reason only there


class Hunt:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.replays: list[str] = []

    def row(self, name: str, seeds: object, seconds: str, events: object, verdict: str) -> None:
        print(f"{name:26}  {seeds:>6}  {seconds:>7}  {events:>6}  {verdict}", flush=True)

    def search(self, finding: Finding) -> tuple[dict[str, Any] | None, int]:
        """The failure, if any, and the seeds that it took. A test may fail in other ways first."""
        done, end = 0, time.monotonic() + self.options.limit
        while (left := end - time.monotonic()) > 0.001:
            batch = sweeps.run(self.options.programs / finding.program, finding.test,
                               "--seed", (self.options.seed + done) % 2**64, "--keep-going",
                               "--seeds", max(FIRST_BATCH, done // 2), "--time-budget", f"{left:f}")
            for failure in batch.failures:
                if has_reason(failure, finding.reason, *CLUES):
                    return failure, done + int(failure["runs"][0]["position"]) + 1
            done += batch.runs
        return None, done

    def shrink(self, finding: Finding, seed: str, story: Path) -> dict[str, Any] | None:
        """The failure that the shrunk story gives."""
        program = self.options.programs / finding.program
        shorter = story.with_suffix(".next")
        start: tuple[object, ...] = ("--seed", seed)
        for _ in range(SHRINKS):
            shorter.unlink(missing_ok=True)
            sweeps.run(program, finding.test, *start, "--shrink", shorter)
            if not shorter.exists():
                return None
            shorter.replace(story)
            if sweeps.count_lines(story, "fault", "switch") <= finding.most_events:
                break
            start = ("--story", story)
        return sweeps.run(program, finding.test, "--story", story).failure

    def find(self, finding: Finding) -> bool:
        start = time.monotonic()
        failure, seeds = self.search(finding)
        seconds = f"{time.monotonic() - start:.1f}"
        if not failure:
            self.row(finding.name, seeds, seconds, "-", "NOT FOUND")
            return False
        self.replays += [f"# {finding.description}", failure["replay"]]
        if self.options.no_shrink:
            self.row(finding.name, seeds, seconds, "-", check_of(failure))
            return True
        story = self.options.programs / f"{finding.name}.story"
        shrunk = self.shrink(finding, failure["runs"][0]["seed"], story)
        if not shrunk or not has_reason(shrunk, finding.reason, *CLUES):
            self.row(finding.name, seeds, seconds, "-", f"NOT SHRUNK: {check_of(failure)}")
            return False
        self.replays.append(shrunk["replay"])
        events = sweeps.count_lines(story, "fault", "switch")
        complaint = ("TOO LONG: " if events > finding.most_events else
                     "" if re.search(finding.story, story.read_text()) else "ANOTHER STORY: ")
        self.row(finding.name, seeds, seconds, events, complaint + check_of(shrunk))
        return not complaint

    def check(self, control: Control) -> bool:
        program, seed = self.options.programs / control.program, self.options.seed
        plain = sweeps.run(program, control.test, "--seed", seed, "--seeds", control.seeds)
        failure = plain.failure or sweeps.run(program, control.test, "--seed", seed, "--seeds",
                                              CANARY_SEEDS, "--check-determinism").failure
        self.row(control.name, plain.runs, f"{plain.seconds:.1f}", "-",
                 f"FAILED: {check_of(failure)}" if failure else "passed")
        if failure:
            self.replays += [f"# {control.description}", failure["replay"]]
        return not failure

    def run(self) -> bool:
        self.row("", "seeds", "seconds", "events", "result")
        results = [self.find(entry) if isinstance(entry, Finding) else self.check(entry)
                   for entry in self.options.names]
        if self.replays:
            print("\nTo replay each, as it was and shrunk:\n", *self.replays, sep="\n")
        print(f"\n{sum(results)} of {len(results)} as expected")
        return all(results)


def parse_arguments() -> argparse.Namespace:
    entries: dict[str, Finding | Control] = {finding.name: finding for finding in FINDINGS}
    entries |= {control.name: control for control in CONTROLS}

    def named(name: str) -> Finding | Control:
        if name not in entries:
            raise argparse.ArgumentTypeError(
                f'there is no finding or control "{name}"; there are {", ".join(entries)}')
        return entries[name]

    parser = argparse.ArgumentParser(
        prog="./dev findings", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="findings, and then controls:\n" +
        "\n".join(f"  {name:26}  {entry.description}" for name, entry in entries.items()))
    parser.add_argument("names", nargs="*", type=named, metavar="NAME", help="default: all")
    parser.add_argument("--seed", type=lambda text: number(text, 0), default=1, metavar="N",
                        help="the first seed (1)")
    parser.add_argument("--limit", type=duration, default=60, metavar="SECONDS",
                        help="how long to look for each finding (60)")
    parser.add_argument("--no-shrink", action="store_true",
                        help="only find them, which takes a fifth of the time")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    options.names = options.names or list(entries.values())
    return options


if __name__ == "__main__":
    sys.exit(sweeps.exit_status("findings", lambda: Hunt(parse_arguments()).run()))
