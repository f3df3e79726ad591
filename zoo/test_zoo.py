"""From fixed seeds: all but the slowest bugs are found, and nothing else. And the command works."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from bugs import BUGS
from sweeps import has_reason
from zoo import program_of, sweep

PROGRAMS = Path(os.environ["ZOO_PROGRAMS"])
SERVICES = PROGRAMS / "services"

# These can take seconds, and are for ./dev zoo.
SLOW = {"commit-by-count", "early-member-change"}


class Hunt(unittest.TestCase):
    def expect_finds(self, program: str, seeds: int) -> None:
        """Each bug is found for its reason, in a seed that passes without it."""
        for bug in BUGS:
            if bug.program != program or bug.name in SLOW:
                continue
            with self.subTest(bug.name):
                path = PROGRAMS / program_of(bug, bug.race_build)
                found = sweep(path, bug.test, bug.name, "--seed", 1, "--seeds", seeds).failure
                assert found, "not found"
                self.assertTrue(has_reason(found, bug.reason), found)
                self.assertIsNone(sweep(path, bug.test, "", "--seed",
                                        found["runs"][0]["seed"]).failure)

    def expect_passes(self, program: str, seeds: int, race_build: bool = False) -> None:
        for test, bug in {bug.test: bug for bug in BUGS if bug.program == program}.items():
            with self.subTest(test):
                path = PROGRAMS / program_of(bug, race_build)
                clean = sweep(path, test, "", "--seed", 1, "--seeds", seeds)
                self.assertEqual((clean.failure, clean.runs), (None, seeds))


class Services(Hunt):
    def test_each_bug_breaks_its_promise(self) -> None:
        self.expect_finds("services", 2000)

    def test_nothing_is_found_with_the_switches_off(self) -> None:
        self.expect_passes("services", 100)


class Cores(Hunt):
    def test_each_bug_is_found_in_less_than_a_seconds_worth_of_seeds(self) -> None:
        self.expect_finds("cores", 500)

    def test_nothing_is_found_with_the_switches_off(self) -> None:
        self.expect_passes("cores", 50, race_build=True)


class Store(Hunt):
    def test_each_common_bug_is_found(self) -> None:
        self.expect_finds("kv", 1000)


class Command(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory(prefix="a zoo ")
        self.addCleanup(directory.cleanup)
        self.program = Path(directory.name) / SERVICES.name

    def zoo(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        command = [sys.executable, "-B", str(Path(__file__).with_name("zoo.py")),
                   "--programs", str(self.program.parent), "--sample", "20", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def wrap(self, name: str, prelude: str) -> None:
        """Makes a program that runs those shell commands, and then the zoo's of that name."""
        script = self.program.with_name(name)
        script.write_text(f'#!/bin/sh\n{prelude}\nexec "{(PROGRAMS / name).resolve()}" "$@"\n')
        script.chmod(0o755)

    def fix_switch(self, bug: str) -> None:
        self.wrap(SERVICES.name, f"export ZOO_BUG={bug}")

    def test_a_find_is_measured_and_its_commands_replay_it(self) -> None:
        self.program.symlink_to(SERVICES.resolve())
        done = self.zoo("lost-wake-up", "--seed", "0x10", "--sample-time", "600", "--starts", "2")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stdout, r"\nlost-wake-up +edo-sim +[0-9.]+% +20 +[0-9]+ \([0-9]+\) +"
                                      r"[0-9.]+ \([0-9.]+\) +[12]/2 +0 +deadlock\n")
        commands = [line for line in done.stdout.splitlines() if line.startswith("ZOO_BUG=")]
        self.assertEqual(len(commands), 2)
        for command in commands:
            again = subprocess.run(command, shell=True, capture_output=True, text=True)
            self.assertEqual(again.returncode, 1, again.stderr)
            self.assertIn("deadlock", again.stdout + again.stderr)

    def test_a_bug_that_is_not_found_fails(self) -> None:
        self.fix_switch("")
        done = self.zoo("lost-wake-up", "--limit", "0.05")
        self.assertEqual(done.returncode, 1)
        self.assertIn("NOT FOUND in 0.05 s", done.stdout)

    def test_a_find_for_another_reason_fails(self) -> None:
        self.wrap("cores-race", "export ZOO_BUG=${ZOO_BUG:+relaxed-refcount}")
        done = self.zoo("plain-refcount")
        self.assertEqual(done.returncode, 1)
        self.assertIn("WRONG REASON: a data race between", done.stdout)

    def test_a_find_with_the_switches_off_fails(self) -> None:
        self.fix_switch("lost-wake-up")
        done = self.zoo("lost-wake-up")
        self.assertEqual(done.returncode, 1)
        self.assertIn("catalog: FAILED: deadlock", done.stdout)

    def test_a_switch_that_the_program_lacks_is_refused(self) -> None:
        self.fix_switch("lost-wakeup")
        done = self.zoo("lost-wake-up")
        self.assertEqual(done.returncode, 2)
        self.assertIn('ZOO_BUG="lost-wakeup" is none of this program\'s bugs', done.stderr)

    def test_bad_usage_is_refused(self) -> None:
        for arguments, complaint in [(["yeti"], 'there is no bug "yeti"; there are '),
                                     (["--seed", "-1"], "not a whole number"),
                                     (["--limit", "nan"], "not a number of seconds"),
                                     (["lost-wake-up"], "cannot run")]:
            done = self.zoo(*arguments)
            self.assertEqual(done.returncode, 2)
            self.assertIn(complaint, done.stderr)


if __name__ == "__main__":
    unittest.main()
