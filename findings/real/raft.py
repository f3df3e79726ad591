#!/usr/bin/env python3
"""Shows libraft's findings on the kernel, with three processes on loopback and a scratch folder.

    raft.py CONSOLE stale-reply|truncation|full-disk

CONSOLE is findings/raft-console in the build directory. Exits 0 if the finding showed, and else 1.
The truncation needs strace, and the full disk is a tmpfs in a mount namespace of the script's own.
"""
import contextlib
import errno
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Sequence


class Cluster:
    """Servers 1 to 3, and the lines that they have printed."""

    def __init__(self, console: str, scratch: Path):
        self.console = console
        self.folders = {server: scratch / str(server) for server in (1, 2, 3)}
        self.processes: dict[int, subprocess.Popen[str]] = {}
        self.unread: dict[int, list[str]] = {}  # of each server's latest process
        for folder in self.folders.values():
            folder.mkdir()
        with contextlib.ExitStack() as stack:
            free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            self.addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in free]

    def start(self, *servers: int, under: Sequence[str] = ()) -> None:
        for server in servers:
            print(f"start {server}")
            self.unread[server] = []
            command = [*under, self.console, str(self.folders[server]), str(server)]
            self.processes[server] = subprocess.Popen(
                command + self.addresses, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            threading.Thread(target=self.listen, args=[server], daemon=True).start()

    def listen(self, server: int) -> None:
        unread = self.unread[server]
        for line in self.processes[server].stdout or ():
            print(f"    {server} {line}", end="")
            unread.append(line.strip())

    def wait_for(self, text: str, *servers: int) -> tuple[int, str]:
        """The first unread line that begins with text, and which of these servers printed it."""
        deadline = time.monotonic() + 15
        while time.monotonic() < deadline:
            for server in servers:
                for line in self.unread[server]:
                    if line.startswith(text):
                        self.unread[server].remove(line)
                        return server, line
            time.sleep(0.005)
        sys.exit(f"no server printed: {text}")

    def leader_among(self, *servers: int) -> tuple[int, list[int]]:
        leader, _ = self.wait_for("leads", *servers)
        return leader, [server for server in servers if server != leader]

    def propose(self, server: int, number: int) -> None:
        print(f"propose {number} to {server}")
        print(number, file=self.processes[server].stdin, flush=True)

    def send(self, number: signal.Signals, *servers: int) -> None:
        for server in servers:
            print(f"{number.name} to {server}")
            self.processes[server].send_signal(number)
            if number == signal.SIGKILL:
                self.processes[server].wait()


def strand_an_entry(cluster: Cluster) -> tuple[int, int, int]:
    """Leaves 200 in the log of a dead leader only. Returns it, the new leader and its follower."""
    cluster.start(1, 2, 3)
    old, others = cluster.leader_among(1, 2, 3)
    cluster.propose(old, 100)
    for server in others:
        cluster.wait_for("entry 1 is 100", server)
    cluster.send(signal.SIGKILL, *others)
    cluster.propose(old, 200)
    cluster.wait_for("has stored 3", old)
    cluster.send(signal.SIGKILL, old)
    cluster.start(*others)
    new, [follower] = cluster.leader_among(*others)
    return old, new, follower


def stale_reply(cluster: Cluster) -> bool:
    old, new, follower = strand_an_entry(cluster)
    # The pauses only see to it that the new leader takes 300 after it has sent a heartbeat to the
    # old one, and before it reads the reply.
    cluster.send(signal.SIGSTOP, new)
    cluster.start(old)
    cluster.wait_for("has started", old)
    cluster.send(signal.SIGSTOP, old)
    cluster.send(signal.SIGCONT, new)
    time.sleep(1.2)  # for it to connect again
    cluster.send(signal.SIGKILL, follower)
    cluster.send(signal.SIGSTOP, new)
    cluster.send(signal.SIGCONT, old)
    time.sleep(0.3)
    cluster.propose(new, 300)
    cluster.send(signal.SIGCONT, new)
    cluster.wait_for("acknowledges 300 as entry 2", new)

    cluster.send(signal.SIGKILL, new)
    cluster.start(follower)
    cluster.propose(cluster.leader_among(old, follower)[0], 400)
    return cluster.wait_for("entry 2 is", follower)[1] != "entry 2 is 300"


def truncation(cluster: Cluster) -> bool:
    old, new, _ = strand_an_entry(cluster)
    cluster.propose(new, 300)
    cluster.wait_for("acknowledges 300", new)
    segment = cluster.folders[old] / f"{2:016}-{3:016}"
    cluster.start(old, under=["strace", "-f", "-o", os.devnull, "-P", str(segment),
                              "-e", "inject=unlink,unlinkat:signal=KILL"])
    cluster.processes[old].wait(15)
    print(f"{old} was killed as it began to remove {segment.name}")
    cluster.start(old)
    return cluster.wait_for("", old)[1].startswith("cannot start")


def full_disk(cluster: Cluster) -> bool:
    for folder in cluster.folders.values():
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder], check=True)
    cluster.start(1, 2, 3)
    leader, [follower, _] = cluster.leader_among(1, 2, 3)
    time.sleep(0.8)  # for the first heartbeats
    print(f"fill the disk of {leader}")
    filler = cluster.folders[leader] / "filler"
    try:
        filler.write_bytes(bytes(1 << 20))
    except OSError as error:
        assert error.errno == errno.ENOSPC
    cluster.propose(leader, 100)
    cluster.wait_for("has stored 2", follower)
    time.sleep(0.05)
    print("make room again")
    filler.unlink()
    cluster.propose(leader, 200)
    cluster.wait_for("acknowledges 200 as entry 1", leader)
    return cluster.wait_for("entry 1 is", follower)[1] != "entry 1 is 200"


def main() -> int:
    stories = {"stale-reply": stale_reply, "truncation": truncation, "full-disk": full_disk}
    if len(sys.argv) != 3 or sys.argv[2] not in stories:
        sys.exit(__doc__)
    if sys.argv[2] == "full-disk" and "OWN_MOUNTS" not in os.environ:
        os.execvpe("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv],
                   {**os.environ, "OWN_MOUNTS": "1"})
    with tempfile.TemporaryDirectory() as scratch:
        cluster = Cluster(os.path.abspath(sys.argv[1]), Path(scratch))
        try:
            showed = stories[sys.argv[2]](cluster)
        finally:
            for process in cluster.processes.values():
                process.kill()
                process.wait()
            for folder in filter(os.path.ismount, cluster.folders.values()):
                subprocess.run(["umount", folder], check=True)
    print("the finding showed" if showed else "the finding did not show")
    return 0 if showed else 1


if __name__ == "__main__":
    sys.exit(main())
