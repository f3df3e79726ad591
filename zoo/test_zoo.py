"""From fixed seeds: all but the rarest bugs are found, and nothing else. And the command works."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from bugs import BUGS
from zoo import check_of, sweep

SERVICES = Path(os.environ["ZOO_PROGRAMS"]) / "services"
SMALL_BUGS = [bug for bug in BUGS if bug.program == SERVICES.name]

RARE = {"commit-by-count", "early-member-change"}  # these can take seconds, and are for ./dev zoo

PROMISES = {
    "ledger": "the balance is the sum of the deposits",
    "primary": "no primary serves after its successor has",
    "tickets": "no ticket is sold twice",
    "feed": "only a damaged frame is rejected",
    "catalog": "deadlock",
}


class Services(unittest.TestCase):
    def test_each_bug_breaks_its_promise_in_a_seed_that_passes_without_it(self) -> None:
        for bug in SMALL_BUGS:
            with self.subTest(bug.name):
                found = sweep(SERVICES, bug.test, bug.name, "--seed", 1, "--seeds", 2000).failure
                assert found, "not found"
                self.assertEqual(check_of(found), PROMISES[bug.test])
                clean = sweep(SERVICES, bug.test, "", "--seed", found["runs"][0]["seed"])
                self.assertIsNone(clean.failure)

    def test_nothing_is_found_with_the_switches_off(self) -> None:
        for test in PROMISES:
            with self.subTest(test):
                clean = sweep(SERVICES, test, "", "--seed", 1, "--seeds", 100)
                self.assertEqual((clean.failure, clean.runs), (None, 100))


class Store(unittest.TestCase):
    def test_each_common_bug_is_found_in_a_seed_that_passes_without_it(self) -> None:
        store = SERVICES.with_name("kv")
        for bug in BUGS:
            if bug.program != store.name or bug.name in RARE:
                continue
            with self.subTest(bug.name):
                found = sweep(store, bug.test, bug.name, "--seed", 1, "--seeds", 1000).failure
                assert found, "not found"
                clean = sweep(store, bug.test, "", "--seed", found["runs"][0]["seed"])
                self.assertIsNone(clean.failure)


class Command(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory(prefix="a zoo ")
        self.addCleanup(directory.cleanup)
        self.program = Path(directory.name) / SERVICES.name

    def zoo(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        command = [sys.executable, "-B", str(Path(__file__).with_name("zoo.py")),
                   "--programs", str(self.program.parent), "--sample", "20", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def fix_switch(self, bug: str) -> None:
        self.program.write_text(f'#!/bin/sh\nZOO_BUG={bug} exec "{SERVICES.resolve()}" "$@"\n')
        self.program.chmod(0o755)

    def test_a_find_is_measured_and_its_commands_replay_it(self) -> None:
        self.program.symlink_to(SERVICES.resolve())
        done = self.zoo("lost-wake-up", "--seed", "0x10", "--sample-time", "600")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stdout, r"\nlost-wake-up +[0-9.]+% +[0-9]+ +[0-9.]+ s +0 +deadlock\n")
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
