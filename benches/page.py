"""Puts the figures of a whole run into docs/benchmarks.md and docs/speed.svg."""

import re
import sys
from pathlib import Path

import report
from cases import CASES
from chart import chart
from figures import load
from processes import Failure, print_figures

DOCS = Path(__file__).resolve().parent.parent / "docs"


def fill(page: str, part: str, text: str) -> str:
    page, found = re.subn(f"(?s)(?<=<!-- {part} -->\n).*?(?=<!-- end -->)",
                          lambda _: f"\n{text}\n\n", page, count=1)
    if found != 1:
        raise Failure(f"the page must have <!-- {part} -->, and <!-- end --> after it")
    return page


def publish(path: Path) -> str:
    figures = load(path)
    if missing := [case.name for case in CASES if case.name not in figures.by_name]:
        raise Failure(f"the last run lacks cases; add them: ./dev bench --keep {' '.join(missing)}")
    page = DOCS / "benchmarks.md"
    summary = report.summary(figures)
    page.write_text(fill(fill(page.read_text(), "summary", summary), "tables",
                         report.tables(figures)))
    (DOCS / "speed.svg").write_text(chart(figures) + "\n")
    return summary


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: page.py FIGURES.json")
    sys.exit(print_figures(lambda: publish(Path(sys.argv[1]))))
