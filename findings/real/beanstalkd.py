"""A kill during beanstalkd's compaction, on the real kernel, without edo. It needs strace."""

from pathlib import Path

from server import ask, running, scratch_folder

COMMAND = ["usr/bin/beanstalkd", "-l", "unix:socket", "-b", ".", "-f0", "-s", "1024"]


def churn(strace: str) -> None:
    """Puts two jobs that stay, and then others that come and go, so that the two are moved."""
    with running(COMMAND, strace) as server:
        for body in "one", "two":
            assert ask(server, f"put 0 0 60 3\r\n{body}").startswith("INSERTED")
        for job in range(3, 30):
            if not (ask(server, "put 0 0 60 5\r\nbrief") and ask(server, f"delete {job}")):
                break


def kill_at_write(number: int) -> None:
    with scratch_folder():
        churn(f"-e trace=write -e inject=write:signal=KILL:when={number}")
        with running(COMMAND) as server:
            for job in 1, 2:
                reply = ask(server, f"peek {job}")
                print(f"    job {job}:", reply, server.read(5) if reply != "NOT_FOUND" else "")


def main() -> None:
    with scratch_folder():  # a rehearsal, to count the writes
        churn("-e trace=write,unlink,unlinkat")
        calls = Path("trace").read_text().splitlines()
    unlink = next(i for i, call in enumerate(calls) if call.startswith("unlink") and "log" in call)
    writes = [call for call in calls if call.startswith("write")]

    print("Killed before the body of job 1's copy:")
    kill_at_write([n for n, call in enumerate(writes, 1) if '"one\\r\\n"' in call][1])
    print("Killed after the first file of the log was removed:")
    kill_at_write(sum(call.startswith("write") for call in calls[:unlink]) + 1)


main()
