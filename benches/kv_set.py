"""Measures redis-benchmark's SET on one node of edo-kv, and on Redis with a sync before every
reply."""

import argparse
import contextlib
import csv
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import machine
from processes import PATIENCE_SECONDS, Failure, cpu_nanoseconds, print_figures, started
from results import Series

TARGET = 0.8


def edo_kv(build: Path, directory: Path, port: int) -> list[str]:
    return [f"{build}/examples/kv/edo-kv", "--dir", str(directory), "--listen", str(port)]


def redis(build: Path, directory: Path, port: int) -> list[str]:
    # Redis's server and its file checkers are one program, which goes by the name it is given.
    program = shutil.which("redis-check-rdb")
    if not program:
        raise Failure("this needs Debian's redis-tools")
    (directory / "redis-server").symlink_to(program)
    return [f"{directory}/redis-server", "--dir", str(directory), "--bind", "127.0.0.1", "--port",
            str(port), "--save", "", "--appendonly", "yes", "--appendfsync", "always"]


SERVERS = {"edo-kv": (edo_kv, "listening on"), "Redis": (redis, "Ready to accept")}


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=PATIENCE_SECONDS,
                          check=True).stdout


def sample(name: str, arguments: argparse.Namespace) -> tuple[float, float]:
    """Requests a second and the server's CPU microseconds for each, from an empty directory."""
    command, greeting = SERVERS[name]
    with contextlib.ExitStack() as stack:
        # Not in /tmp, which may be memory.
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=arguments.build)))
        holder = stack.enter_context(socket.socket())  # keeps the port for the server
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port = holder.getsockname()[1]
        server = stack.enter_context(started(command(arguments.build, directory, port)))
        if not server.stdout or not any(greeting in line for line in server.stdout):
            raise Failure(f"{name} did not start")
        before = cpu_nanoseconds(server.pid)
        # An error in a reply ends redis-benchmark with a status of 1.
        table = output_of("redis-benchmark", "-p", str(port), "-t", "set", "--csv", "-r", "100000",
                          "-n", str(arguments.requests), "-c", str(arguments.clients))
        cpu = (cpu_nanoseconds(server.pid) - before) / 1000 / arguments.requests
        if int(output_of("redis-cli", "-p", str(port), "dbsize")) == 0:
            raise Failure(f"{name} has stored nothing")
    return float(next(csv.DictReader(table.splitlines()))["rps"]), cpu


def benchmark(arguments: argparse.Namespace) -> str:
    figures = {name: [Series(name, what, 0, []) for what in ("rate", "cpu")] for name in SERVERS}
    for number in range(arguments.rounds):
        print(f"kv: round {number + 1} of {arguments.rounds}", file=sys.stderr)
        for name in reversed(SERVERS) if number % 2 else SERVERS:
            for series, value in zip(figures[name], sample(name, arguments)):
                series.samples.append(value)
    ratio = figures["edo-kv"][0].median / figures["Redis"][0].median
    return "\n".join([
        "| server | SET a second | CPU for each |", "|---|---|---|",
        *(f"| {name} | {rate.median:,.0f} ± {rate.spread:.0%} | "
          f"{cpu.median:.1f} µs ± {cpu.spread:.0%} |" for name, (rate, cpu) in figures.items()),
        "", f"Ratio: {ratio:.2f}. Target: ≥ {TARGET}, {'met' if ratio >= TARGET else 'missed'}.",
        f"Hardware: {machine.describe()}.",
        f"Software: Redis {output_of('redis-cli', '--version').split()[1]}.",
        f"Rounds: {arguments.rounds}, of {arguments.requests:,} requests from {arguments.clients} "
        "clients. Each figure is the median ± half the range."])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, metavar="DIR",
                        help="a release build, on the disk that both are to use")
    counts = {"rounds": 7, "requests": 100_000, "clients": 50}
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N",
                            help="default: %(default)s")
    arguments = parser.parse_args()
    arguments.build = arguments.build.resolve()
    for name in counts:
        if getattr(arguments, name) < 1:
            parser.error(f"--{name} must be at least 1")
    return print_figures(lambda: benchmark(arguments))


if __name__ == "__main__":
    sys.exit(main())
