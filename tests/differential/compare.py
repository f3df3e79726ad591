"""Plays the same sequences of calls on the kernel and in the simulator, and compares the results.

Prints TAP: one test for each of KINDS, which take turns by the sequence's number.
"""

import argparse
import mmap
import os
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import zip_longest

BATCH = 500
MOST_SHOWN = 5
KINDS = ("files", "sockets", "buffers, signals and addresses", "descriptors of libc")


def file_features(directory: str) -> list[str]:
    """Root's rights, allocation, and O_DIRECT that takes 512 bytes and refuses less."""
    found = []
    with tempfile.NamedTemporaryFile(dir=directory) as probe, mmap.mmap(-1, 512) as sector:
        with suppress(OSError):
            os.fchown(probe.fileno(), 1, 1)
            found += ["root"] if os.geteuid() == os.getegid() == 0 else []
        if subprocess.run(["fallocate", "-l", "1", probe.name], check=False,
                          stderr=subprocess.DEVNULL).returncode == 0:
            found.append("allocate")
        with suppress(OSError), open(os.open(probe.name, os.O_RDWR | os.O_DIRECT), "wb", 0) as file:
            file.write(sector)
            try:
                file.write(b"x")
            except OSError:
                found.append("direct")
    return found


def features(directory: str) -> list[str]:
    """What this machine has, of the things that not every Linux does."""
    found = []
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
        found.append("ipv6")
    except OSError:
        pass
    try:
        os.close(os.open(directory, os.O_TMPFILE | os.O_RDWR))
        found.append("tmpfile")
    except OSError:
        pass
    return found


def play(command: list[str], directory: str) -> list[list[str]]:
    """The lines of each sequence."""
    run = subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, text=True, check=False)
    sequences = [text.splitlines() for text in run.stdout.split("sequence ")[1:]]
    if run.returncode != 0 or len(sequences) != int(command[2]):
        reached = f" in or after sequence {sequences[-1][0]}" if sequences else ""
        sys.exit(f"Bail out! {' '.join(command)} ended with status {run.returncode}{reached}")
    return sequences


def show_difference(real: list[str], simulated: list[str]) -> None:
    print(f"# Sequence {real[0]} differs:")
    for theirs, ours in zip_longest(real[1:], simulated[1:]):
        if theirs != ours:
            print(f"#   kernel:    {theirs}\n#   simulator: {ours}")
            return
        print(f"#     {theirs}")


def outcomes_of(lines: list[str]) -> list[tuple[str, str]]:
    """Each call's name, and its error or "ok"."""
    calls = (line.split() for line in lines if " -> " in line)
    return [(words[0], "ok" if words[-1].isdigit() else words[-1]) for words in calls]


def show_outcomes(outcomes: Counter[tuple[str, str]]) -> None:
    for name in sorted({call for call, _ in outcomes}):
        results = (f"{result} {count}" for (call, result), count in outcomes.most_common()
                   if call == name)
        print(f"# {name}: {', '.join(results)}")
    print(f"# {sum(outcomes.values())} calls, {len(outcomes)} different pairs of call and result")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", help="the player for the kernel")
    parser.add_argument("sim", help="the player for the simulator")
    parser.add_argument("--first", type=int, default=1, help="the first sequence's number")
    parser.add_argument("--count", type=int, default=1200, help="how many sequences")
    parser.add_argument("--scratch", default="/var/tmp", help="where to make the files")
    arguments = parser.parse_args()
    if arguments.first < 0 or arguments.count < 1:
        parser.error("--first is at least 0, and --count at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    played: Counter[str] = Counter()
    differing: Counter[str] = Counter()
    outcomes: Counter[tuple[str, str]] = Counter()
    end = arguments.first + arguments.count
    with (tempfile.TemporaryDirectory(prefix="edo-test.", dir=arguments.scratch) as directory,
          ThreadPoolExecutor() as pool):
        available = features(directory) + file_features(directory)
        print(f"# This machine has: {', '.join(available) or 'none of the optional features'}")
        for first in range(arguments.first, end, BATCH):
            batch = [str(first), str(min(BATCH, end - first)), *available]
            runs = [pool.submit(play, [os.path.abspath(player), *batch], directory)
                    for player in (arguments.real, arguments.sim)]
            for real, simulated in zip(runs[0].result(), runs[1].result()):
                kind = KINDS[int(real[0]) % len(KINDS)]
                played[kind] += 1
                outcomes.update(outcomes_of(real))
                if real != simulated:
                    differing[kind] += 1
                    if differing[kind] <= MOST_SHOWN:
                        show_difference(real, simulated)
    show_outcomes(outcomes)
    print(f"1..{len(played)}")
    for number, kind in enumerate(sorted(played), 1):
        print(f"{'not ok' if differing[kind] else 'ok'} {number} - simulated {kind} behave as the "
              f"kernel's\n# {differing[kind]} of {played[kind]} sequences differ")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
