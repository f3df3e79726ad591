"""Starts the benchmark's processes, and sees that none outlives its use."""

import contextlib
import ctypes
import json
import os
import select
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence

PATIENCE_SECONDS = 120


class Failure(Exception):
    """The benchmark cannot give a figure that can be trusted."""


FAILURES = Failure, OSError, subprocess.SubprocessError


def print_figures(benchmark: Callable[[], str]) -> int:
    """Prints what the benchmark returns, and gives the exit status."""
    # Unwind as on Ctrl-C, which stops whatever is running.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    try:
        print(benchmark())
    except FAILURES as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def pinned(command: Sequence[str], cpus: Sequence[int]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cpus)), *command]


@contextlib.contextmanager
def started(command: Sequence[str]) -> Iterator[subprocess.Popen[str]]:
    """Runs the command until the block is left, by whatever way."""
    # A trace would be measured along with the work, and a random seed would vary the work.
    # So would the system's choice of ciphers and groups.
    environment = {**os.environ, "EDO_SEED": "1", "OPENSSL_CONF": os.devnull}
    environment.pop("EDO_TRACE", None)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def last_record(command: Sequence[str], patience: int = PATIENCE_SECONDS) -> dict[str, int]:
    """Runs the command to its end, and returns the JSON on its last line."""
    with started(command) as process:
        try:
            output, _ = process.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            raise Failure(f"no end after {patience} s: {shlex.join(command)}") from None
    if process.returncode != 0:
        raise Failure(f"exit status {process.returncode}: {shlex.join(command)}")
    return _record(output.rstrip().rpartition("\n")[2], command)


@contextlib.contextmanager
def server(command: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Gives the process id and the port of a server, which must last as long as the block."""
    with started(command) as process:
        yield process.pid, _next_record(process, command, PATIENCE_SECONDS)["port"]
        if process.poll() is not None:
            raise Failure(f"ended early with status {process.returncode}: {shlex.join(command)}")


@contextlib.contextmanager
def dialogue(command: Sequence[str], patience: int) -> Iterator[Callable[[str], dict[str, int]]]:
    """Gives a function that sends the program a line, and returns the JSON that it answers."""
    with started(command) as process:
        def ask(line: str) -> dict[str, int]:
            assert process.stdin
            os.write(process.stdin.fileno(), f"{line}\n".encode())
            return _next_record(process, command, patience)
        yield ask


def cpu_nanoseconds(pid: int) -> int:
    """User and system time of all of a process's threads, io_uring's included."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise Failure(f"process {pid} is gone")
    return time.clock_gettime_ns(clock.value)


def _next_record(process: subprocess.Popen[str], command: Sequence[str],
                 patience: int) -> dict[str, int]:
    assert process.stdout
    if not select.select([process.stdout], [], [], patience)[0]:
        raise Failure(f"no answer after {patience} s: {shlex.join(command)}")
    return _record(process.stdout.readline(), command)


def _record(line: str, command: Sequence[str]) -> dict[str, int]:
    try:
        return dict(json.loads(line))
    except ValueError:
        raise Failure(f"expected JSON, got {line!r}: {shlex.join(command)}") from None
