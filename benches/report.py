"""Writes figures as Markdown."""

import statistics
from collections.abc import Iterable, Sequence

from cases import CEILING, EPOLL, EPOLL_CEILING, GROUPS, MIGRATABLE
from figures import Figures
from results import Comparison, Result, Series, times_with_tokio

MEAN_TARGET = 0.65
SUBJECTS = {"io_uring": "edo", "epoll": EPOLL, "migratable": MIGRATABLE}


def summary(figures: Figures) -> str:
    rows = []
    for driver, ceiling in ("io_uring", CEILING), ("epoll", EPOLL_CEILING):
        if times := times_with_tokio(figures.results, SUBJECTS[driver]):
            mean = geometric_mean(times)
            target = f"≤ {MEAN_TARGET}, {verdict(mean <= MEAN_TARGET)}"
            rows.append([driver, f"**{mean:.2f}**", target if driver == "io_uring" else "",
                         *(_mean_on(workers, times) for workers in (1, 2)),
                         str(len(times)), str(sum(one.ratio > 1 for one in times)),
                         f"{sum(one.ratio > ceiling for one in times)} above {ceiling}"])
    head = ["driver", "geometric mean, × tokio", "target", "on 1 worker", "on 2", "ratios",
            "slower than tokio", "of which"]
    return _paragraphs([table(head, rows), *(f"**Not measured:** {failure}"
                                             for failure in figures.failures)])


def tables(figures: Figures) -> str:
    results = figures.results
    sections = {title: _against_tokio([one for one in results if one.case in cases])
                for title, cases in GROUPS.items() if title}
    sections["Against other peers, and against itself"] = _against_others(results)
    sections["Against limits"] = _against_limits(results)
    software = ", ".join(f"{name} {version}" for name, version in figures.software.items())
    return _paragraphs([*(f"### {title}\n\n{text}" for title, text in sections.items() if text),
                        f"Hardware: {figures.hardware}.\nSoftware: {software}."])


def as_markdown(figures: Figures) -> str:
    return _paragraphs([tables(figures), summary(figures)])


def geometric_mean(comparisons: Iterable[Comparison]) -> float:
    return statistics.geometric_mean(one.ratio for one in comparisons)


def ratio_text(comparison: Comparison) -> str:
    return f"{comparison.ratio:.2f}" if comparison.ratio >= 0.005 else f"{comparison.ratio:.3f}"[1:]


def _mean_on(workers: int, comparisons: Sequence[Comparison]) -> str:
    chosen = [one for one in comparisons if one.subject.workers == workers]
    return f"{geometric_mean(chosen):.2f}" if chosen else ""


def _against_tokio(results: Sequence[Result]) -> str:
    subjects = {column: name for column, name in SUBJECTS.items()
                if any(result.with_tokio(name) for result in results)}
    rows = []
    for result in results:
        if not (ours := list(result.with_tokio("edo").values())):
            continue
        targets = dict.fromkeys(str(one.target.ratio or "") for one in ours)
        rows.append([f"{result.case.title} (`{result.case.name}`)", _workers(ours),
                     *_both_figures(ours, result),
                     *(_ratios(result.with_tokio(name).values()) for name in subjects.values()),
                     _error(ours), " / ".join(targets)])
    return table(["case", "workers", "edo", "tokio", *subjects, "±", "target"], rows)


def _against_others(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        for target in result.case.targets:
            ours = [one for one in result.comparisons() if one.target is target]
            if ours and (target.peers != ("tokio",) or result.case in GROUPS[""]):
                peers = " / ".join(dict.fromkeys(one.peer.variant for one in ours))
                subject, peer = _both_figures(ours, result)
                rows.append([result.case.title, _workers(ours), ours[0].subject.variant, subject,
                             ("the best: " if len(target.peers) > 1 else "") + peers, peer,
                             _ratios(ours), _error(ours), str(target.ratio or "")])
    return table(["case", "workers", "of", "cost", "against", "cost", "ratio", "±", "target"], rows)


def _against_limits(results: Sequence[Result]) -> str:
    rows = [[result.case.title, str(one.workers), _figures([one], result),
             f"≤ {result.case.limit} {result.case.unit}", verdict(met)]
            for result in results for one, met in result.limited()]
    notes = [f"`{result.case.name}` tried only {result.count:,} of {result.case.count:,}: "
             f"{result.why_fewer}." for result in results if result.why_fewer]
    return _paragraphs([table(["case", "workers", "edo", "target", "result"], rows), *notes])


def _workers(comparisons: Sequence[Comparison]) -> str:
    return " / ".join(str(one.subject.workers) for one in comparisons)


def _ratios(comparisons: Iterable[Comparison]) -> str:
    return " / ".join(ratio_text(one) if one.met else f"**{ratio_text(one)}**"
                      for one in comparisons)


def _error(comparisons: Sequence[Comparison]) -> str:
    if len(comparisons[0].ratios) == 1:
        return ""
    return f"{max(one.error for one in comparisons):.2f}"


def _both_figures(comparisons: Sequence[Comparison], result: Result) -> tuple[str, str]:
    return (_figures([one.subject for one in comparisons], result),
            _figures([one.peer for one in comparisons], result))


def _figures(series: Sequence[Series], result: Result) -> str:
    values, unit = [one.median for one in series], result.case.unit
    if unit == "ns" and min(values) >= 1000:
        values, unit = [value / 1000 for value in values], "µs"
    return " / ".join(f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
                      for value in values) + f" {unit}"


def _paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def table(head: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(head, *rows)]
    lines = [head, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
