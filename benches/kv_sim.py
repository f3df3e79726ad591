"""Measures how much faster than real time a busy cluster of edo-kv is simulated, on one core."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import machine
from processes import print_figures

TARGET = 300
SECONDS_UNDER_FAULTS = 20  # of each seed, at least; its recovery and checks count as nothing


def sample(build: Path, seeds: int) -> float:
    command = [f"{build}/examples/kv/edo-kv-sim", "--jobs", "1", "--seed", "1", "--seeds",
               str(seeds), "--quiet", "--json", "-", "busy"]
    start = time.monotonic()
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds = time.monotonic() - start
    runs: int = json.loads(report)["tests"][0]["runs"]
    return runs * SECONDS_UNDER_FAULTS / seconds


def benchmark(build: Path) -> str:
    rounds, seeds = 5, 100
    speeds = [sample(build, seeds) for _ in range(rounds)]
    median = statistics.median(speeds)
    return (f"{median:.0f} times real time, from {min(speeds):.0f} to {max(speeds):.0f} in "
            f"{rounds} rounds of {seeds} seeds.\n"
            f"Target: ≥ {TARGET}, {'met' if median >= TARGET else 'missed'}.\n"
            f"Hardware: {machine.describe()}.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench kv-sim", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    return print_figures(lambda: benchmark(arguments.build))


if __name__ == "__main__":
    sys.exit(main())
