"""Drives the gdb script, on a live process and on its core file."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "tools/edo_gdb.py"
TARGET = str(Path(os.environ["TARGET"]).resolve())
QUESTIONS = ["edo tasks", "edo bt 2 -full", "edo bt 3", "edo bt 4", "edo bt 1", "edo bt 99",
             "edo bt x", "edo bt all", "edo tasks locker", "frame"]


def gdb(arguments: list[str], commands: list[str]) -> list[str]:
    """Gives each command's output."""
    line = ["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-x", str(SCRIPT)]
    for command in commands:
        line += ["-ex", "echo @@@", "-ex", command]
    # A core file takes in all of the simulator's arena, which shrinks to fit this limit.
    limited = ["bash", "-c", 'ulimit -v 1500000; exec "$@"', "-"]
    done = subprocess.run([*limited, *line, *arguments], stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=200)
    return done.stdout.split("@@@")[1:]


class Script(unittest.TestCase):
    def check(self, answers: list[str]) -> None:
        tasks, parked, migratable, job, running, absent, bad, every, chosen, frame = answers
        for line in [r'task 1 "root".* runs in thread 1',
                     r'task 2 "locker".* waits for a mutex held by task 1',
                     r'task 3 "a\\"\\n.".* waits for a notification, or the end of task 1 \[migr.*',
                     r"task 4.* waits for a mutex held by task 1 \[blocking job\]",
                     r'task 5 "new".* has not started']:
            self.assertRegex(tasks, f"(?m)^{line}$")
        self.assertRegex(parked, r"(?s)#0 .*edo_mutex_lock .*take_the_lock.*secret = 4242.*contend")
        self.assertNotRegex(parked, "look_here|Backtrace stopped|Python|edo__wrap_")
        self.assertRegex(migratable, r"#\d+ .*choose ")
        self.assertRegex(job, r"#\d+ .*take_the_lock")
        self.assertRegex(running, r"(?s)#0 +look_here .*#1 .* root ")
        self.assertIn("There is no task 99", absent)
        self.assertIn("Give the id of a task", bad)
        self.assertEqual(every.count(" in take_the_lock"), 2)
        self.assertEqual(len(chosen.splitlines()), 1)
        self.assertRegex(frame, r"#1 .* root ")

    def test_it_shows_tasks_live_and_in_a_core_and_leaves_the_process_as_it_was(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            before = ["break main", "run", "edo tasks", "break look_here", "continue", "up"]
            live = gdb([TARGET], [*before, *QUESTIONS, f"edo gcore {folder}/core", "continue"])
            self.assertIn("No run is under way", live[2])
            self.check(live[len(before):-2])
            self.assertRegex(live[-1], "(?s)the run goes on.*exited normally")
            self.check(gdb([TARGET, f"{folder}/core"], ["up", *QUESTIONS])[1:])


if __name__ == "__main__":
    unittest.main()
