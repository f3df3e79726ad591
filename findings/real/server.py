"""Runs a real server on a Unix socket in a scratch folder, under strace if a call is to fail."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from io import BufferedRWPair
from pathlib import Path
from typing import Iterator

# Where the packages are: the first argument, or else where `./dev findings` unpacks them.
ROOT = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[2] / "build/findings").resolve()
LIBRARIES = ROOT / f"usr/lib/{os.uname().machine}-linux-gnu"


@contextmanager
def scratch_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        yield


@contextmanager
def running(command: list[str], strace: str = "") -> Iterator[BufferedRWPair]:
    """Gives a connection to ./socket, on which the command must listen. Kills it afterwards."""
    Path("socket").unlink(missing_ok=True)
    tracer = ["strace", "-D", "-o", "trace", *strace.split()] if strace else []
    server = subprocess.Popen([*tracer, f"{ROOT}/{command[0]}", *command[1:]],
                              env=os.environ | {"LD_LIBRARY_PATH": str(LIBRARIES)})
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            while connection.connect_ex("socket") != 0:
                if server.poll() is not None:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.01)
            connection.settimeout(5)
            yield connection.makefile("rwb")
    finally:
        server.send_signal(signal.SIGKILL)
        server.wait()


def ask(connection: BufferedRWPair, request: str) -> str:
    """The first line of the reply, or nothing if the server has died."""
    try:
        connection.write(f"{request}\r\n".encode())
        connection.flush()
        return connection.readline().decode().strip()
    except ConnectionError:
        return ""
