"""The timeline, as trace events and as a page in a browser."""

import html
import json
import re
import unittest

from program import HOSTILE_TEST, HOSTILE_TEXT, PROGRAM, ProgramTest


class Timeline(ProgramTest):
    def render(self, *arguments: str, status: int = 1) -> str:
        """The page after its script has run, without the script and its data."""
        self.output(*arguments, "--html=page.html", status=status)
        self.assertNotRegex((self.folder / "page.html").read_text(), r"(src|href)=\"")
        page = self.call("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom",
                         "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                         f"--user-data-dir={self.folder}/profile",
                         (self.folder / "page.html").as_uri()).stdout
        return page[:page.index("<script")]

    def test_trace_events_pair_up_and_agree_with_the_report(self) -> None:
        (failure,) = self.result("store", "--perfetto=trace", status=1)["failures"]
        events = json.loads((self.folder / "trace").read_text())["traceEvents"]
        self.assertEqual([one["args"]["name"] for one in events if one["name"] == "process_name"],
                         ["test", "store"])
        sent = {one["bind_id"]: one for one in events if "flow_out" in one}
        arrivals = [one for one in events if "flow_in" in one]
        self.assertEqual(len(arrivals), len(sent))
        self.assertIn("8 B", {one["name"] for one in arrivals})
        for arrival in arrivals:
            self.assertLess(sent[arrival["bind_id"]]["ts"], arrival["ts"])
        begun, ended = ([one["id2"] for one in events if one["ph"] == phase] for phase in "be")
        self.assertTrue(begun and begun == ended)
        self.assertEqual((events[-1]["name"], round(events[-1]["ts"] * 1000)),
                         (failure["cause"], failure["nanoseconds"]))

    def test_a_later_test_does_not_overwrite_a_failures_timeline(self) -> None:
        self.call("env", "EDO_PERFETTO=trace", PROGRAM, "fails", "branches", status=1)
        self.assertIn('"failure"', (self.folder / "trace").read_text())

    def test_the_page_has_lanes_arrows_bands_and_the_failure(self) -> None:
        page = self.render("store", "--shrink=story")
        self.assertEqual(re.findall(r'class="name"[^>]*>(\w+)', page), ["test", "store"])
        self.assertEqual(page.count('class="lane"'), 2)
        self.assertGreater(page.count('class="arrow"'), 5)
        self.assertRegex(page, r'class="band"[^>]*><title>power cut on node store')
        self.assertEqual(page.count('class="row failure"'), 1)
        self.assertNotIn("NaN", page)

    def test_the_page_keeps_text_as_text(self) -> None:
        page = self.render(HOSTILE_TEST)
        self.assertNotIn("<img", page)
        self.assertIn(HOSTILE_TEXT, html.unescape(page))

    def test_a_history_fails_alike_in_all_seeds_and_is_shrunk_and_drawn(self) -> None:
        result = self.result("register", "--keep-going", status=1)
        (failure,) = result["failures"]
        self.assertEqual(failure["cause"], "the history is not linearizable")
        self.assertRegex(failure["details"], r"(?m)^\* events .* s  client \d: READ -> ")
        page = self.render("register", "--shrink=story")
        self.assertRegex(page, r'class="band"[^>]*><title>power cut on node store')
        told = re.findall(r"(?m)^ *\* events .* client \d: (.*)",
                          self.output("register", "--story=story", status=1))
        drawn = re.findall(r'class="interval history offends">.*?<text[^>]*>([^<]*)', page)
        self.assertTrue(told)
        self.assertCountEqual([html.unescape(one) for one in drawn], told)  # drawn by client
        self.assertRegex(page, r'class="client"[^>]*>client \d')
        self.assertNotIn("NaN", page)

    def test_a_long_runs_page_has_the_lines_round_the_offence(self) -> None:
        self.output("rambles", "--html=page.html", status=1)
        page = (self.folder / "page.html").read_text()
        self.assertTrue('"line 29999"' in page and '"line 30100"' in page)
        self.assertFalse('"line 1"' in page or '"line 59999"' in page)

    def test_the_page_keeps_a_history_as_text(self) -> None:
        page = self.render("offends")
        self.assertNotIn("<img", page)
        self.assertIn(HOSTILE_TEXT, html.unescape(page))

    def test_a_run_that_passes_has_a_page_too(self) -> None:
        self.assertIn(">Passed<", self.render("passes", status=0))


if __name__ == "__main__":
    unittest.main()
