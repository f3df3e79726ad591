"""Three nodes under load, which are killed and stopped, and the linearizability checker's verdict
on what their clients saw. EDO_KV_JUDGE names the judge. An argument makes it last so many seconds.
"""

import collections
import contextlib
import os
import random
import signal
import sys
import threading
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from kv import Case, Client, Error, Node, Reply, Status, is_error, leader_of, run, wait_until

CLIENTS = 6
# Keys go out of use, so that a later write cannot hide a lost one from the final reads.
OPERATIONS_FOR_EACH_KEY = 25
KINDS = ["GET", "INCR", "APPEND"] * 3 + ["SET", "SETNX", "DEL", "EXISTS"]
FLAGS = "--heartbeat=20", "--compact-after=8192", "--workers=3"
LINEARIZABLE, NOT_LINEARIZABLE = 0, 1

seconds = 0


def describe(reply: Reply) -> str:
    if is_error(reply, "TRYAGAIN"):
        return "no-effect"
    if is_error(reply, "UNKNOWN"):
        return "unknown"
    if isinstance(reply, bytes):
        return f"value {reply.decode()}"
    if isinstance(reply, int):
        return f"number {reply}"
    return {Status: "ok", Error: "error", type(None): "nil"}[type(reply)]


class History:
    """The events, in the form that judge.c reads."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.lines: list[str] = []
        self.keys: set[str] = set()
        self.calls = self.acknowledged_writes = 0
        self.outcomes: collections.Counter[str] = collections.Counter()

    def perform(self, number: int, client: Client, kind: str, key: str, *value: str) -> bool:
        """Whether it was answered. If the connection fails, the outcome stays unknown."""
        with self.lock:
            operation = self.calls
            self.calls += 1
            self.keys.add(key)
            self.lines.append(" ".join(["call", str(number), kind, key, *value]))
        words = ["SET", key, *value, "NX"] if kind == "SETNX" else [kind, key, *value]
        outcome = describe(client.call(*words))
        answered = outcome not in ("unknown", "no-effect")
        with self.lock:
            self.lines.append(f"reply {operation} {outcome}")
            self.outcomes["answered" if answered else outcome] += 1
            self.acknowledged_writes += answered and kind not in ("GET", "EXISTS")
        return answered

    def await_writes(self, count: int) -> None:
        goal = self.acknowledged_writes + count
        wait_until(lambda: self.acknowledged_writes >= goal)

    def read_every_key(self, node: Node) -> None:
        with Client(node.port) as client:
            for key in sorted(self.keys):
                wait_until(lambda: self.perform(CLIENTS, client, "GET", key))

    def judge(self) -> tuple[int, str]:
        result = run(os.environ["EDO_KV_JUDGE"], stdin="\n".join(self.lines).encode())
        return result.returncode, (result.stdout + result.stderr).decode()


def be_client(number: int, nodes: list[Node], history: History, done: threading.Event) -> None:
    draw = random.Random(number)
    while not done.is_set():
        # It leaves a silent node soon, or all clients would end up waiting on the one that is
        # stopped. The first stays, to ask a leader that wakes up deposed.
        with contextlib.suppress(OSError), \
                Client(draw.choice(nodes).port, timeout=0.5 if number else 5) as client:
            for _ in range(20):
                key = f"k{history.calls // OPERATIONS_FOR_EACH_KEY + draw.randrange(3)}"
                kind = draw.choice(KINDS)
                value = [f"{history.calls}{number}"] * (kind in ("SET", "SETNX", "APPEND"))
                if done.is_set() or not history.perform(number, client, kind, key, *value):
                    break
        time.sleep(0.002)


@contextlib.contextmanager
def load(nodes: list[Node], history: History) -> Iterator[None]:
    done = threading.Event()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(be_client, n, nodes, history, done) for n in range(CLIENTS)]
        try:
            yield
        except TimeoutError as error:
            for node in nodes:
                error.add_note(f"{node.name}:\n{node.messages.read_text()[-1000:]}")
                with contextlib.suppress(OSError), Client(node.port, timeout=1) as client:
                    error.add_note(repr(client.call("INFO")))
            raise
        finally:
            done.set()
            for result in clients:
                result.result()


def kill(victims: list[Node], history: History) -> None:
    for node in victims:
        os.kill(node.process.pid, signal.SIGKILL)
    for node in victims:
        node.kill()
    if len(victims) == 1:
        history.await_writes(30)
    for node in victims:
        node.start()


def pause(victims: list[Node], history: History) -> None:
    for node in victims:
        node.process.send_signal(signal.SIGSTOP)
    if len(victims) == 1:
        history.await_writes(30)
    else:
        time.sleep(0.2)
    for node in victims:
        node.process.send_signal(signal.SIGCONT)


class Kills(Case):
    def test_no_acknowledged_write_is_lost(self) -> None:
        nodes, history, draw = self.start_cluster(*FLAGS), History(), random.Random(1)
        end, faults = time.monotonic() + seconds, 0
        with load(nodes, history):
            while faults < 6 or time.monotonic() < end:
                history.await_writes(50)
                victims = [[leader_of(nodes)], draw.sample(nodes, draw.randint(1, 2)), nodes]
                (kill, pause)[faults % 2](victims[faults % 3], history)
                faults += 1
            history.await_writes(50)
            kill(nodes, history)
        history.read_every_key(nodes[0])
        verdict, text = history.judge()
        self.assertEqual(verdict, LINEARIZABLE, text)
        print(f"{faults + 1} faults, {history.calls} operations, {history.acknowledged_writes} "
              f"acknowledged writes; replies: {dict(history.outcomes)}")

    def test_a_disk_that_forgets_is_found_out(self) -> None:
        node, history = self.start(), History()
        for forgets in False, True:
            earlier = node.log.read_bytes()
            with Client(node.port) as client:
                self.assertTrue(history.perform(0, client, "INCR", "n"))
            node.kill()
            if forgets:
                node.log.write_bytes(earlier)
            node.start()
            history.read_every_key(node)
            verdict, text = history.judge()
            self.assertEqual(verdict, NOT_LINEARIZABLE if forgets else LINEARIZABLE, text)


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1].isdigit():
        seconds = int(sys.argv.pop(1))
    unittest.main()
