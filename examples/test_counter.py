"""Tests the counter's programs from outside. EXAMPLES names the directory that holds them."""

import os
import resource
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

PATIENCE_SECONDS = 240
CHECKS_RACES = os.environ["CHECKS_RACES"] == "true"  # counter-sim has edo-sim-race


def program(name: str) -> Path:
    return Path(os.environ["EXAMPLES"]) / name


def run(name: str, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    inherited = {key: value for key, value in os.environ.items() if key != "EDO_SEED"}
    return subprocess.run([program(name), *arguments], env=inherited | variables, text=True,
                          capture_output=True, timeout=PATIENCE_SECONDS, check=False)


class Server:
    def __init__(self, directory: str) -> None:
        self.process = subprocess.Popen([program("counter"), "--listen=127.0.0.1:0", directory],
                                        stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        with self.process.stdout as output:
            self.port = int(output.readline().removeprefix("listening on port "))

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE_SECONDS)

    def ask(self, text: bytes) -> bytes:
        with self.connect() as client:
            return finish(client, text)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def finish(client: socket.socket, text: bytes) -> bytes:
    """Sends the last of a conversation, and returns all that is answered."""
    client.sendall(text)
    client.shutdown(socket.SHUT_WR)
    with client.makefile("rb") as answers:
        return answers.read()


class Real(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = self.enterContext(tempfile.TemporaryDirectory())
        self.server = self.start()

    def start(self) -> Server:
        server = Server(self.directory)
        self.addCleanup(server.kill)
        return server

    def assert_refused(self, arguments: list[str], status: int, message: str) -> None:
        result = run("counter", "--listen=127.0.0.1:0", *arguments)
        self.assertIn(message, result.stderr)
        self.assertEqual(result.returncode, status)

    def test_pipelined_lines_are_answered_in_order(self) -> None:
        self.assertEqual(self.server.ask(b"add\n" * 1000),
                         b"".join(b"%d\n" % count for count in range(1, 1001)))

    def test_any_line_counts_once(self) -> None:
        self.assertEqual(self.server.ask(b"add\r\n\n\0\xff\n" + b"x" * 2**20 + b"\r\n"),
                         b"1\n2\n3\n4\n")

    def test_a_line_counts_only_when_it_ends(self) -> None:
        with self.server.connect() as slow:
            slow.sendall(b"first\nsecond\r")
            self.assertEqual(slow.recv(2, socket.MSG_WAITALL), b"1\n")
            self.assertEqual(self.server.ask(b"between\n"), b"2\n")
            self.assertEqual(finish(slow, b"\nunfinished"), b"3\n")
        self.assertEqual(self.server.ask(b"\n"), b"4\n")

    def test_the_count_survives_kill_9(self) -> None:
        self.assertEqual(self.server.ask(b"\n\n"), b"1\n2\n")
        self.server.kill()
        self.assertEqual(self.start().ask(b"\n"), b"3\n")

    def test_concurrent_clients_get_every_count_once(self) -> None:
        result = run("counter-load", f"127.0.0.1:{self.server.port}")
        self.assertEqual(result.returncode, 0, result.stderr)
        counts = int(result.stdout.split()[0])
        self.assertGreater(counts, 0)
        # The load asks for one count before it starts and one when it is done.
        self.assertEqual(int(self.server.ask(b"\n")), counts + 3)

    def test_more_clients_than_descriptors_are_served_in_turn(self) -> None:
        pid = self.server.process.pid
        limit = max(map(int, os.listdir(f"/proc/{pid}/fd"))) + 9
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
        clients = [self.enterContext(self.server.connect()) for _ in range(24)]
        self.assertEqual([int(finish(client, b"\n")) for client in clients], list(range(1, 25)))

    def test_a_damaged_file_is_refused_and_left_alone(self) -> None:
        self.server.ask(b"\n")
        self.server.kill()
        path = Path(self.directory) / "counter.dat"
        good = path.read_bytes()
        flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1:] for at in (0, 8, 16)]
        for damaged in [b"", good[:-1], bytes(len(good)), *flipped]:
            with self.subTest(damaged):
                path.write_bytes(damaged)
                self.assert_refused([self.directory], 1, "damaged")
                self.assertEqual(path.read_bytes(), damaged)

    def test_bad_arguments_are_explained(self) -> None:
        other = self.enterContext(tempfile.TemporaryDirectory())
        self.assert_refused([], 2, "expected one directory")
        self.assert_refused(["--fast", other], 2, "--fast")
        self.assert_refused([f"{other}/missing"], 1, "No such file or directory")
        self.assert_refused(["--listen=7070", other], 1, "expected HOST:PORT")
        self.assert_refused([f"--listen=127.0.0.1:{self.server.port}", other], 1, "already in use")
        self.assert_refused([self.directory], 1, "another counter is running")


class Simulated(unittest.TestCase):
    def test_every_seed_passes(self) -> None:
        result = run("counter-sim")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("seeds passed: 1000\n", result.stdout)

    def test_the_planted_race_is_found(self) -> None:
        """By the race check in every seed, and without that in the seeds where it does harm."""
        statuses, message = (({1}, "the memory is the variable count") if CHECKS_RACES
                             else ({0, 1}, "no count is handed out twice"))
        results = [run("counter-sim", "--racy", EDO_SEED=str(seed)) for seed in range(1, 41)]
        self.assertEqual({result.returncode for result in results}, statuses)
        for result in results:
            if result.returncode != 0:
                self.assertIn(message, result.stderr)


if __name__ == "__main__":
    unittest.main()
