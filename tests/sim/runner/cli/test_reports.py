"""What a sweep tells, in each format, and stories."""

import json
import unittest
from xml.etree import ElementTree

from program import COVERED, HOSTILE_TEST, HOSTILE_TEXT, PROGRAM, ProgramTest


class Reports(ProgramTest):
    def test_failures_are_grouped_by_cause(self) -> None:
        test = self.result("fails", "-kn100", status=1)
        self.assertEqual([(one["outcome"], one["count"]) for one in test["failures"]],
                         [("result", 9), ("check", 14)])
        self.assertEqual(test["failed"], 23)

    def test_a_failure_is_told_in_full(self) -> None:
        output = self.output("store", status=1)
        for part in (r'EDO_ALWAYS\("counts only rise"\) failed at \S*buggy_program.c:\d+',
                     r'in task 1 "root" on node test at \d\.\d{9} s', "from counts_never_repeat",
                     r"last events:", r"fault: power cut on node store", r'"root": got \d',
                     r"reads socket", r"replay: \S+ --seed \d+ store", r"power-cut +\d+ +\d+"):
            self.assertRegex(output, part)

    def test_a_numeric_goal_has_its_best_value(self) -> None:
        self.assertEqual(self.result("passes", "-s90", "-n20")["goals"][1]["best"], 99)

    def test_json_keeps_text_as_text(self) -> None:
        test = self.result(HOSTILE_TEST, status=1)
        self.assertEqual(test["name"], HOSTILE_TEST)
        self.assertEqual(test["goals"][0]["name"], HOSTILE_TEXT + " \x1b[0m é")

    def test_junit_has_a_case_for_each_test(self) -> None:
        xml = self.call(PROGRAM, "passes", HOSTILE_TEST, "--junit=-", status=1).stdout
        (suite,) = ElementTree.fromstring(xml)
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("2", "1"))
        self.assertEqual([(case.get("name"), len(case.findall("failure"))) for case in suite],
                         [("passes", 0), (HOSTILE_TEST, 1)])
        self.assertIn(HOSTILE_TEXT, suite[1][0].attrib["message"])

    def test_tap_has_a_line_for_each_test(self) -> None:
        tap = self.call(PROGRAM, "passes", HOSTILE_TEST, "--tap=-", status=1).stdout
        self.assertEqual([line for line in tap.splitlines() if not line.startswith("#")],
                         ["TAP version 13", "1..2", "ok 1 - passes",
                          "not ok 2 - it's $(hostile) <&> \\# *"])

    def test_a_terminal_gets_no_control_character(self) -> None:
        self.assertNotIn("\x1b", self.output(HOSTILE_TEST, status=1))


class Gaps(ProgramTest):
    RACES = "not checked: data races (build with edo-sim-race)"
    BOTH = RACES + ", edge coverage (add -fsanitize-coverage=trace-pc)"

    def test_the_totals_say_once_what_was_not_checked(self) -> None:
        for program, line in (PROGRAM, self.BOTH), (COVERED, self.RACES):
            output = self.call(program, "passes", "branches", "-n2").stdout
            self.assertEqual(output.splitlines()[-2:], [line, "2 passed, 0 failed"])
            self.assertEqual(output.count("not checked"), 1)

    def test_each_format_says_it(self) -> None:
        self.assertEqual(self.result("passes")["not_checked"], ["races", "coverage"])
        self.assertEqual(self.result("passes", program=COVERED)["not_checked"], ["races"])
        for flag in "--junit=-", "--tap=-":
            self.assertIn(self.BOTH, self.call(PROGRAM, "passes", flag).stdout)

    def test_a_shard_without_runs_changes_nothing(self) -> None:
        for shard in "12":
            self.call(COVERED, "passes", "-n1", f"--shard={shard}/2", f"--json={shard}")
        self.assertEqual(self.result("--merge", "1", "2")["not_checked"], ["races"])

    def test_a_damaged_list_is_refused(self) -> None:
        whole = self.report("passes", "-n1", "--shard=1/1")
        for damaged in ["all"], [[]], "races":
            whole["tests"][0]["not_checked"] = damaged
            (self.folder / "a").write_text(json.dumps(whole))
            self.assertIn('"not_checked"', self.output("--merge", "a", status=2))


class Stories(ProgramTest):
    def test_a_shrunk_story_is_told_replays_and_can_be_edited(self) -> None:
        (failure,) = self.result("store", "--shrink=my story", status=1)["failures"]
        self.assertRegex(failure["story"], r"^\d\.\d{3} s: power cut on node store.*\n$")
        self.assertIn("counts only rise",
                      self.call("sh", "-c", failure["story_replay"], status=1).stdout)
        story = self.folder / "my story"
        story.write_text(story.read_text().replace("power-cut", "kill"))
        self.call("sh", "-c", failure["story_replay"])

    def test_a_story_can_be_written_by_hand(self) -> None:
        (self.folder / "story").write_bytes(
            b"edo story 1\r\nseed 0x2 \r\norder plain\r\n"
            b"fault power-cut  node=%73tore at=1050ms for=0.2 # the disk forgets\r\n")
        self.assertIn("1.050000000 edo: fault: power cut on node store, for 0.2 s",
                      self.output("store", "--story=story", status=1))

    def test_a_fault_that_never_strikes_is_pointed_out(self) -> None:
        (self.folder / "story").write_text("edo story 1\nseed 1\nfault kill at=0.5 node=stoer")
        self.assertIn("not every fault in the story", self.output("store", "--story=story"))

    def test_a_bad_story_is_refused_with_its_line(self) -> None:
        for text, complaint in (("seed 1", "story:1: this is no story"),
                                ("edo story 2", "version 1 only"),
                                ("edo story 1", "a line \"seed"),
                                ("edo story 1\nseed 1\nfault flood", "story:3: there is no kind"),
                                ("edo story 1\nfault kill at=soon", 'cannot make out "at=soon"'),
                                ("edo story 1\nfault drift size=9999999", "cannot have that size"),
                                ("edo story 1\nfault kill node=%4", 'make out "node=%4"'),
                                ("edo story 1\nfault kill on=noon", 'make out "on=noon"'),
                                ("edo story 1\norder any", "plain or drawn"),
                                ("edo story 1\nflaut kill", "story:2: expected seed"),
                                ("edo story 1\norder plain\nswitch at=1", "turn, to and accesses"),
                                ("edo story 1\nswitch to=1", "order plain")):
            (self.folder / "story").write_text(text)
            self.assertIn(complaint, self.output("store", "--story=story", status=2))
        (self.folder / "story").write_text("edo story 1\n", encoding="utf-16")
        self.assertIn("UTF-8", self.output("store", "--story=story", status=2))
        self.assertIn("Is a directory", self.output("store", "--story=.", status=2))

    def test_a_report_that_cannot_be_written_is_an_error(self) -> None:
        (self.folder / "file").write_text("kept")
        for path, complaint in (("/dev/full", "No space left"), ("file/x", "Not a directory")):
            self.assertIn(complaint, self.output("passes", "-n1", f"--json={path}", status=2))
        self.assertEqual((self.folder / "file").read_text(), "kept")


if __name__ == "__main__":
    unittest.main()
