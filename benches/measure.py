"""The ways to take one sample of a cost. Each checks that the work was done."""

import contextlib
import mmap
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace

import machine
import processes
from processes import Failure

HTTP_REQUEST = b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
HTTP_RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, world!"
PATIENCE_SECONDS = 40

# Guards made with mprotect take two of a process's 65,530 mappings for each stack.
TASKS_WITHOUT_GUARD_REGIONS = 30_000


@dataclass(frozen=True)
class Trial:
    program: Sequence[str]
    workload: str
    workers: int
    count: int
    cores: int | None = None  # if not one for each worker

    def command(self) -> list[str]:
        arguments = [self.workload, str(self.workers), str(self.count)]
        return processes.pinned([*self.program, *arguments],
                                machine.CPUS[:self.cores or self.workers])


def time_per_operation(trial: Trial) -> float:
    return _finish(trial)["nanoseconds"] / trial.count


def cpu_per_operation(trial: Trial) -> float:
    return _finish(trial)["cpu"] / trial.count


def cpu_on_one_core(trial: Trial) -> float:
    """Nanoseconds for each operation, with all workers on the same core."""
    return cpu_per_operation(replace(trial, cores=1))


def peak_megabytes(trial: Trial) -> float:
    return _finish(trial)["peak"] / 1e6


def percent_kept(trial: Trial) -> float:
    """Of the memory that a spike took."""
    record = _finish(trial)
    return 100 * record["bytes"] / record["spike"]


def p99_lateness(trial: Trial) -> float:
    """Microseconds."""
    return _finish(trial)["p99"] / 1000


def kib_per_operation(trial: Trial) -> float:
    return _finish(trial)["bytes"] / 1024 / trial.count


def kib_per_connection(trial: Trial) -> float:
    """Of connections that have had one request."""
    with processes.server(trial.command()) as (pid, port), contextlib.ExitStack() as clients:
        check_hello(port)
        before = machine.kib_held(pid)
        for _ in range(trial.count):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", port), 10))
            client.sendall(HTTP_REQUEST)
            if client.recv(len(HTTP_RESPONSE), socket.MSG_WAITALL) != HTTP_RESPONSE:
                raise Failure(f"{trial.program[-1]} did not say hello")
        after = machine.kib_held(pid)
    return (after - before) / trial.count


def tasks_that_fit(wanted: int) -> tuple[int, str]:
    """How many idle tasks to try on this machine, and why if that is fewer than wanted."""
    room = machine.available_bytes() * 2 // (3 * mmap.PAGESIZE)
    if not machine.has_guard_regions() and TASKS_WITHOUT_GUARD_REGIONS < min(wanted, room):
        return TASKS_WITHOUT_GUARD_REGIONS, "this kernel has no guard regions (Linux 6.13)"
    if room < wanted:
        return room, "this machine has too little free memory"
    return wanted, ""


def _finish(trial: Trial) -> dict[str, int]:
    record = processes.last_record(trial.command(), PATIENCE_SECONDS)
    if record["done"] != trial.count:
        raise Failure(f"{trial.program[-1]} did {record['done']} of {trial.count} operations "
                      f"of {trial.workload}")
    return record


def check_hello(port: int) -> None:
    """A server that answered each read, and not each request, would have less to do."""
    with socket.create_connection(("127.0.0.1", port), timeout=10) as client:
        client.sendall(2 * HTTP_REQUEST + HTTP_REQUEST[:-1])
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as stream:
            answer = stream.read(3 * len(HTTP_RESPONSE))
    if answer != 2 * HTTP_RESPONSE:
        raise Failure(f"two requests and a part of one were answered with {answer!r}")
