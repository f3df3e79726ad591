"""Runs a program of simulated tests and reads its report, for the zoo and the findings."""

import argparse
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple


class SweepError(Exception):
    """A program could not be run, or gave no report."""


class Sweep(NamedTuple):
    runs: int
    failed: int
    seconds: float
    cpu_seconds: float  # of all its processes
    failures: list[dict[str, Any]]  # one for each cause, as in the runner's report; earliest first

    @property
    def failure(self) -> dict[str, Any] | None:
        return self.failures[0] if self.failures else None


def cpu_time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(program: Path, test: str, *flags: object, variables: dict[str, str] | None = None) -> Sweep:
    # The runner's own variables would narrow a sweep to one run, or slow it down.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("EDO_")}
    command = [str(program), "--quiet", "--json", "-", *map(str, flags), test]
    start, cpu_start = time.monotonic(), cpu_time_of_children()
    try:
        done = subprocess.run(command, env=environment | (variables or {}), capture_output=True,
                              encoding="utf-8", errors="replace")
    except OSError as error:
        raise SweepError(f"cannot run {program}: {error.strerror}") from error
    seconds, cpu_seconds = time.monotonic() - start, cpu_time_of_children() - cpu_start
    if done.returncode not in (0, 1) or not done.stdout:
        raise SweepError(f"{shlex.join(command)} ended with {done.returncode}\n"
                         f"{done.stderr.strip()}")
    report, = json.loads(done.stdout)["tests"]
    failures = sorted(report["failures"], key=lambda one: int(one["runs"][0]["position"]))
    return Sweep(report["runs"], report["failed"], seconds, cpu_seconds, failures)


def check_of(failure: dict[str, Any]) -> str:
    """The name of the check that failed, or else the kind of failure."""
    named = re.search(r'"(.*)"', failure["cause"]) if failure["outcome"] == "check" else None
    if named:
        return named[1]
    return str(failure["outcome" if failure["outcome"] == "deadlock" else "cause"]).split("\n")[0]


def has_reason(failure: dict[str, Any], pattern: str, *more_parts: str) -> bool:
    text = "\n".join(failure[part] or "" for part in ("cause", "details", *more_parts))
    return bool(re.search(pattern, text, re.DOTALL))


def count_lines(story: Path, *kinds: str) -> int:
    return sum(line.partition(" ")[0] in kinds for line in story.read_text().splitlines())


def exit_status(command: str, succeeds: Callable[[], bool]) -> int:
    try:
        return 0 if succeeds() else 1
    except SweepError as error:
        print(f"{command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def number(text: str, least: int) -> int:
    if re.fullmatch(r"[0-9]{1,20}|0x[0-9a-f]{1,16}", text.lower()):
        value = int(text, 16 if "x" in text.lower() else 10)
        if least <= value < 2**64:
            return value
    raise argparse.ArgumentTypeError(f'"{text}" is not a whole number from {least} to 2^64 - 1')


def duration(text: str) -> float:
    if re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)s?", text):
        value = float(text.removesuffix("s"))
        if 0.001 <= value <= 1e6:
            return value
    raise argparse.ArgumentTypeError(f'"{text}" is not a number of seconds from 0.001 to a million')
