"""Which seeds run, and shards."""

import json
import unittest

from program import COVERED, PROGRAM, ProgramTest


class Sweeps(ProgramTest):
    def test_edge_coverage_prolongs_a_sweep_and_check_sites_stand_in_for_it(self) -> None:
        covered = self.result("branches", program=COVERED)
        self.assertEqual((covered["runs"], covered["ended"]), (41 + 10, "saturated"))
        self.assertGreater(covered["edges"], 40)
        self.assertEqual(self.result("branches", "--plateau=3", program=COVERED)["runs"], 41 + 3)
        plain = self.result("branches")
        self.assertEqual((plain["runs"], plain["edges"]), (10, 0))
        self.assertEqual(self.result("passes")["check_sites"], 3)

    def test_a_main_that_opens_many_files_can_be_started_anew(self) -> None:
        script = 'ulimit -Sn 1024 && BUGGY_OPENS_FILES=1 exec "$0" "$@"'
        crowded = ("sh", "-c", script, PROGRAM)
        self.call(*crowded, "passes", "-n2", "--check-determinism")
        failed = self.call(*crowded, "fails", "-s7", "--record-tape=tape", status=1)
        self.assertIn("from fails_in_two_ways", failed.stdout + failed.stderr)

    def test_a_missed_goal_prolongs_it_to_the_cap_and_fails_nothing(self) -> None:
        self.assertEqual(self.result("misses")["runs"], 1000)
        self.assertRegex(self.output("misses", "--max-seeds=30"), r'MISSED +0 +30 +"an argument"')

    def test_the_summary_claims_only_what_was_measured(self) -> None:
        self.assertRegex(self.output("branches"), r" s, until 10 in a row added no coverage\n")
        self.assertRegex(self.output("passes"), r"no coverage, with its goals met\n")
        self.assertRegex(self.output("unseeded", "--seed=1", "--max-seeds=40"),
                         r"40 runs from seed 1 in \S+ s, until the cap on seeds\n")
        self.assertIn("at the cap with more to find", self.output("misses", "--max-seeds=40"))

    def test_goals_that_no_test_came_across_are_listed(self) -> None:
        report = self.report("passes", "misses", "-n2")
        names = [goal["name"] for goal in report["goals_never_reached"]]
        self.assertIn("behind the argument", names)
        self.assertNotIn("heads", names)
        self.assertNotIn("an argument", names)

    def test_a_time_budget_ends_it(self) -> None:
        self.assertEqual(self.result("misses", "--time-budget=50ms")["ended"], "time-budget")

    def test_a_list_runs_in_its_order(self) -> None:
        test = self.result("fails", "--seed-list=1, 0x15,2,7", "-k", status=1)
        self.assertEqual([run["seed"] for run in test["failures"][0]["runs"]], ["21", "7"])

    def test_regressions_run_first(self) -> None:
        (self.folder / "seeds").write_bytes(
            b"\xef\xbb\xbf# old bugs\r\n2\r\n700 another test\r\n\r\n0@70,1@5 fails # lost write ")
        test = self.result("fails", "--regressions=seeds", status=1)
        self.assertEqual(test["failures"][0]["runs"], [{"position": 1, "seed": "0@70,1@5"}])
        self.assertIn('"another test", which is no test',
                      self.output("passes", "--regressions=seeds"))
        (self.folder / "seeds").write_text("2\nseven\n")
        self.assertIn("seeds:2: expected a seed", self.output("--regressions=seeds", status=2))

    def test_the_report_does_not_depend_on_the_number_of_jobs(self) -> None:
        for flags in map(str.split, ("", "-kn60", "--explore -kn100", "--exhaustive -kn50")):
            reports = [self.report("passes", "fails", "branches", "store", *flags, f"-j{jobs}",
                                   status=1, program=COVERED) for jobs in (1, 7)]
            self.assertEqual(reports[0], reports[1])


class Shards(ProgramTest):
    SWEEP = ["passes", "fails", "branches", "store", "it's*", "-n100", "--regressions=seeds"]

    def setUp(self) -> None:
        super().setUp()
        (self.folder / "seeds").write_text("1400\n1401\n")

    def test_shards_under_gnu_parallel_merge_to_the_whole_sweep(self) -> None:
        self.call("parallel", "--will-cite", "--quote", COVERED, *self.SWEEP, "--shard={}/3",
                  "--json={}.json", ":::", "1", "2", "3", status=3)
        self.call(COVERED, "--merge", "3.json", "1.json", "2.json", "--json=merged", status=1)
        self.call(COVERED, *self.SWEEP, "--keep-going", "--json=whole", status=1)
        self.assertEqual((self.folder / "merged").read_text(), (self.folder / "whole").read_text())

    def test_reports_that_are_not_one_sweeps_are_refused(self) -> None:
        for name, *flags in (("a", "--shard=1/2"), ("b", "--shard=2/2"), ("whole", "-k"),
                             ("faulty", "--shard=2/2", "--faults=all"),
                             ("later", "--shard=2/2", "-s2")):
            self.call(PROGRAM, "passes", "-n4", *flags, f"--json={name}")
        text = (self.folder / "b").read_text()
        for name, damaged in (("cut", text[:200]), ("deep", "[" * 100000),
                              ("hollow", text.replace('"tests"', '"test"')),
                              ("newer", text.replace('"version": 1', '"version": 2'))):
            (self.folder / name).write_text(damaged)
        self.output("--merge", "a", "b")
        for other, complaint in (("a", "twice"), ("whole", "not made with --shard"),
                                 ("faulty", "seeds or flags"), ("later", "seeds or flags"),
                                 ("cut", "cut short"), ("deep", "no report"), ("hollow", '"tests"'),
                                 ("newer", "version 1 only"), ("none", "cannot read")):
            self.assertIn(complaint, self.output("--merge", "a", other, status=2))
        self.assertIn("shard 1 of 2", self.output("--merge", "a", status=2))
        self.assertIn("needs the reports", self.output("--merge", status=2))

    def test_a_damaged_field_is_named_and_nothing_is_merged(self) -> None:
        whole = self.report("fails", "-s1", "-n20", "--shard=1/1", status=1)
        (test,) = whole["tests"]
        for field, value, complaint in (
                ("ended", "somehow", '"ended"'), ("ended", "interrupted", "was interrupted"),
                ("points", [1 << 40], '"points"'), ("runs", -1, '"runs"'),
                ("failures", [{**test["failures"][0], "runs": []}], '"failures"')):
            (self.folder / "a").write_text(json.dumps({**whole, "tests": [{**test, field: value}]}))
            self.assertIn(complaint, self.output("--merge", "a", "--json=merged", status=2))
        for escape in ("\\q", "\\u12"):
            (self.folder / "a").write_text(json.dumps(whole).replace("fails", escape))
            self.assertIn("no report", self.output("--merge", "a", "--json=merged", status=2))
        self.assertFalse((self.folder / "merged").exists())


if __name__ == "__main__":
    unittest.main()
