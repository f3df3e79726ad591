"""The command line."""

import os
import pty
import re
import signal
import subprocess
import unittest

from program import HOSTILE_TEST, PROGRAM, ProgramTest


class Flags(ProgramTest):
    def test_a_bad_value_exits_2_and_names_its_flag(self) -> None:
        for flag in ("--seed=-1", "--seed=0xg", "--seeds=0", "--seeds=1e3", "--jobs=1025",
                     "--max-seeds=", "--plateau=x", "--time-budget=5 parsecs", "--time-limit=0",
                     "--wall-limit=99999999999999999999s", "--step-limit=1.5", "--shard=0/2",
                     "--shard=3/2", "--shard=1", "--faults=net", "--scheduler=fair", "--trace=loud",
                     "--recipe=5", "--seed-list=1,x", "--debug=0", "--json=", "--nonsense",
                     "--seeds", "--strict=1", "--json=/none/x", "--workers=0", "--workers=1025"):
            with self.subTest(flag):
                self.assertIn(flag.split("=")[0], self.output("passes", flag, status=2))

    def test_flags_that_contradict_each_other_are_refused(self) -> None:
        for flags in (("--explore", "--exhaustive"), ("--explore", "--shard=1/2"),
                      ("--recipe=0@1", "--seeds=5"), ("--seed-list=7", "--record-tape=t")):
            self.assertIn("do not go together", self.output("passes", *flags, status=2))
        self.assertIn("--html is for one test", self.output("--html=x", status=2))
        self.assertIn("--shard needs --seed", self.output("unseeded", "--shard=1/2", status=2))

    def test_gnu_habits_work(self) -> None:
        for words in (["-n3", "-s", "0x10", "passes"], ["passes", "--seeds", "3", "--seed=16"],
                      ["-kqn", "3", "--seed", " 16\r\n", "--sched=pct", "--", "pass*"]):
            test = self.result(*words)
            self.assertEqual((test["runs"], test["first_seed"]), (3, "16"))

    def test_help_lists_the_flags_and_list_the_tests(self) -> None:
        self.assertIn("--shard=I/N", self.call(PROGRAM, "--help").stdout)
        self.assertEqual(self.output("--list", "h*"), "hashes\nhangs\n")
        self.assertIn('no test matches "pases"', self.output("pases", status=2))

    def test_a_seed_alone_runs_once_and_prints_its_log(self) -> None:
        self.assertIn('0.000000000 test task 1 "root": a line from seed 9',
                      self.output("passes", "--seed=9"))
        self.assertNotIn("a line from", self.output("passes", "--seeds=2"))

    def test_a_flag_that_chooses_runs_overrules_the_environment(self) -> None:
        for variable in "EDO_SEED=4", "EDO_RECIPE=0@4":
            for flag in "--seed=7", "--seed-list=7", "--recipe=0@7", "--shard=1/3":
                self.call("env", variable, PROGRAM, "fails", flag, status=1)

    def test_the_printed_command_replays_the_failure(self) -> None:
        for words in [HOSTILE_TEST], ["store", "--faults=crash", "--scheduler=pct"]:
            (first,) = self.result(*words, status=1)["failures"]
            again = self.call("sh", "-c", first["replay"], status=1).stdout
            self.assertIn(f"at {first['nanoseconds'] / 1e9:.9f} s", again)
            self.assertIn("1 of 1 run ", again)

    def test_the_printed_command_has_the_workers_of_a_flag_or_of_the_environment(self) -> None:
        cases: dict[str, list[str]] = {"3": [], "5": ["--workers=5"], "drawn": ["--workers=drawn"]}
        for count, flags in cases.items():
            text = self.call("env", "EDO_WORKERS=3", PROGRAM, "fails", *flags, status=1).stdout
            self.assertEqual(re.findall(r"replay: .*?((?: --workers \w+)+)", text),
                             [f" --workers {count}"])

    def test_the_canary_repeats_a_run_with_its_workers(self) -> None:
        words = "register", "--faults=none", "-n3", "--check-determinism"
        fingerprints = {self.result(*words, f"--workers={n}")["fingerprint"] for n in (1, 3)}
        self.assertEqual(len(fingerprints), 2)

    def test_a_seed_has_the_same_addresses_in_a_sweep_and_alone(self) -> None:
        (self.folder / "seeds").write_text("5\n")
        swept = self.output("passes", "fails", "addresses", "-n9", "--regressions=seeds", status=1)
        alone = self.output("addresses", "--seed=7", "--trace=info", "-j1")
        self.assertEqual(len(set(re.findall("addresses 0x.*", swept + alone))), 1)

    def test_the_canary_sees_a_dependence_on_the_address_of_a_global(self) -> None:
        self.output("passes", "store", "--faults=network", "-n5", "--check-determinism")
        test = self.result("hashes", "--check-determinism", "-kn5", "--perfetto=trace", status=1)
        self.assertEqual([(one["outcome"], one["count"]) for one in test["failures"]],
                         [("diverged", 5)])
        self.assertIn("the runs diverge at draw", (self.folder / "trace").read_text())
        details = test["failures"][0]["details"]
        self.assertIn("likely source: the address of code, a global", details)
        self.assertRegex(details, r"in the first run, .*\n  from hashes_a_global ")
        self.assertIn("hashes_a_global ", test["failures"][0]["backtrace"])

    def test_only_the_first_workers_pthread_t_depends_on_the_process(self) -> None:
        self.output("other-ids", "--check-determinism", "-n2")
        self.assertIn("likely source: pthread_self",
                      self.output("own-id", "--check-determinism", "-n2", status=1))

    def test_debug_stops_gdb_at_the_failure_or_at_a_draw(self) -> None:
        at_failure = self.output("fails", "--seed=7", "--debug")
        self.assertIn("stopped at the failure", at_failure)
        self.assertRegex(at_failure, r"#\d+ .* in fails_in_two_ways ")
        self.assertIn("draw 2;", self.output("fails", "--seed=7", "--debug=2"))
        self.assertIn("--debug needs a run", self.output("unseeded", "--debug", status=2))

    def test_ctrl_c_prints_the_report_so_far_and_leaves_no_process(self) -> None:
        with subprocess.Popen([PROGRAM, "hangs", "store", "-j1", "--json=report"], text=True,
                              stdout=subprocess.PIPE, cwd=self.folder,
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                              start_new_session=True) as process:
            assert process.stdout
            self.assertEqual(process.stdout.readline(), "hanging\n")
            os.killpg(process.pid, signal.SIGINT)
            output = process.stdout.read()
        self.assertEqual(process.returncode, -signal.SIGINT)
        self.assertRegex(output, "hangs: 5 runs .* interrupted")
        self.assertIn('"ended": "interrupted"', (self.folder / "report").read_text())
        self.assertRaises(ProcessLookupError, os.killpg, process.pid, 0)

    def test_progress_is_one_line_on_a_terminal_and_absent_from_a_short_log(self) -> None:
        command = [PROGRAM, "misses", "--time-budget=400ms"]
        ours, theirs = pty.openpty()
        subprocess.run(command, stdout=theirs, stderr=theirs, check=True,
                       env={**os.environ, "TERM": "xterm"})
        self.assertRegex(os.read(ours, 1000).decode(), r"^\rmisses: \d+ runs in")
        os.close(ours)
        os.close(theirs)
        self.assertNotIn("\x1b", self.output(*command[1:]))


if __name__ == "__main__":
    unittest.main()
