"""One failed stat as Redis starts, on the real kernel, without edo. It needs strace."""

import time
from pathlib import Path

from server import ask, running, scratch_folder

COMMAND = ["usr/bin/redis-server", "--port", "0", "--unixsocket", "socket", "--save", "",
           "--appendonly", "yes", "--appendfsync", "always", "--logfile", "log"]


def count_keys(when: str, strace: str = "") -> None:
    with running(COMMAND, strace) as server:
        while (reply := ask(server, "DBSIZE")).startswith("-LOADING"):
            time.sleep(0.01)
        print(f"    keys {when}: {reply[1:]}")


for rewrites in False, True:
    print("With a log that has been rewritten:" if rewrites else "With a new log:")
    with scratch_folder():
        with running(COMMAND) as server:
            assert ask(server, "SET key value") == "+OK"
            if rewrites:
                ask(server, "BGREWRITEAOF")
                while b"rewrite finished successfully" not in Path("log").read_bytes():
                    time.sleep(0.01)
        count_keys("after a restart")
        count_keys("after one whose first stat of the log's folder fails",
                   "-P appendonlydir -e quiet=all -e inject=%%stat:error=EIO:when=1")
        count_keys("after the next")
