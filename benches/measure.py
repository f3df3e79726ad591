"""The ways to take one sample of a cost. Each checks that the work was done."""

import mmap
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import machine
import processes
from processes import Failure

HTTP_REQUEST = b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
HTTP_RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, world!"
WRK_SCRIPT = Path(__file__).resolve().parent / "wrk.lua"
WRK_SECONDS = 2

# Guards made with mprotect take two of a process's 65,530 mappings for each stack.
TASKS_WITHOUT_GUARD_REGIONS = 30_000


@dataclass(frozen=True)
class Trial:
    program: Sequence[str]
    workload: str
    workers: int
    count: int

    def command(self) -> list[str]:
        arguments = [self.workload, str(self.workers), str(self.count)]
        return processes.pinned([*self.program, *arguments], machine.CPUS[:self.workers])


def time_per_operation(trial: Trial) -> float:
    return _finish(trial)["nanoseconds"] / trial.count


def kib_per_operation(trial: Trial) -> float:
    return _finish(trial)["bytes"] / 1024 / trial.count


def server_cpu_per_request(trial: Trial) -> float:
    """Nanoseconds, under wrk with trial.count connections."""
    with processes.server(trial.command()) as (pid, port):
        _check_hello(port)
        wrk = ["wrk", "--threads=1", f"--connections={trial.count}", f"--duration={WRK_SECONDS}s",
               f"--script={WRK_SCRIPT}", f"http://127.0.0.1:{port}/"]
        before = processes.cpu_nanoseconds(pid)
        totals = processes.last_record(processes.pinned(wrk, machine.CPUS[-1:]))
        spent = processes.cpu_nanoseconds(pid) - before
    requests = totals["requests"]
    if totals["errors"] or not requests or totals["bytes"] != requests * len(HTTP_RESPONSE):
        raise Failure(f"wrk did not get a hello for every request to {trial.program[0]}: {totals}")
    return spent / requests


def tasks_that_fit(wanted: int) -> tuple[int, str]:
    """How many idle tasks to try on this machine, and why if that is fewer than wanted."""
    room = machine.available_bytes() * 2 // (3 * mmap.PAGESIZE)
    if not machine.has_guard_regions() and TASKS_WITHOUT_GUARD_REGIONS < min(wanted, room):
        return TASKS_WITHOUT_GUARD_REGIONS, "this kernel has no guard regions (Linux 6.13)"
    if room < wanted:
        return room, "this machine has too little free memory"
    return wanted, ""


def _finish(trial: Trial) -> dict[str, int]:
    record = processes.last_record(trial.command())
    if record["done"] != trial.count:
        raise Failure(f"{trial.program[0]} did {record['done']} of {trial.count} operations "
                      f"of {trial.workload}")
    return record


def _check_hello(port: int) -> None:
    """A server that answered each read, and not each request, would have less to do."""
    with socket.create_connection(("127.0.0.1", port), timeout=10) as client:
        client.sendall(2 * HTTP_REQUEST + HTTP_REQUEST[:-1])
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as stream:
            answer = stream.read(3 * len(HTTP_RESPONSE))
    if answer != 2 * HTTP_RESPONSE:
        raise Failure(f"two requests and a part of one were answered with {answer!r}")
