"""Writes results as Markdown and as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import machine
from cases import BACKENDS, MIGRATABLE
from results import Result, Series

FORMAT_VERSION = 2


def as_markdown(results: Sequence[Result], versions: Mapping[str, str], rounds: int) -> str:
    software = ", ".join(f"{name} {version}" for name, version in versions.items())
    setting = (f"Hardware: {machine.describe()}.\nSoftware: {software}.\n"
               f"Rounds: {rounds}. Each figure is the median ± half the interquartile range.")
    parts = [_against_peers([result for result in results if not result.case.tenfold]),
             _against_limits(results), _growth(results), _backends(results), setting]
    return "\n\n".join(part for part in parts if part)


def as_json(results: Sequence[Result], versions: Mapping[str, str], rounds: int) -> str:
    return json.dumps({
        "format": FORMAT_VERSION,
        "hardware": machine.describe(),
        "software": versions,
        "rounds": rounds,
        "cases": [_case_record(result) for result in results],
    }, indent=2)


def _case_record(result: Result) -> dict[str, object]:
    return {
        "name": result.case.name,
        "headline": result.case.headline,
        "title": result.case.title,
        "unit": result.case.unit,
        "count": result.count,
        "why_fewer": result.why_fewer or None,
        "series": [{**asdict(one), "median": one.median, "spread": one.spread}
                   for one in result.series],
        "comparisons": [{"workers": one.subject.workers, "subject": one.subject.variant,
                         "peer": one.peer.variant, "ratio": one.ratio, "target": one.target,
                         "against": one.against, "met": one.met} for one in result.comparisons()],
        "limit": result.case.limit,
        "within_limit": all(met for _, met in result.limited()) if result.limited() else None,
    }


def _against_peers(results: Sequence[Result]) -> str:
    rows = [[result.case.title + (", migratable" if one.subject.runtime == MIGRATABLE else ""),
             str(one.subject.workers), _figure(one.subject, result), _figure(one.peer, result),
             one.peer.variant, f"{one.ratio:.2f}", f"≤ {one.target}", verdict(one.met)]
            for result in results for one in result.comparisons()]
    return table(["case", "workers", "edo", "peer", "best peer", "ratio", "target", "result"],
                 rows)


def _against_limits(results: Sequence[Result]) -> str:
    limited = [result for result in results if result.case.limit is not None]
    rows = [[result.case.title, str(one.workers), f"{result.count:,}", _figure(one, result),
             f"≤ {result.case.limit} {result.case.unit}", verdict(met)]
            for result in limited for one, met in result.limited()]
    notes = [f"Only {result.count:,} of {result.case.count:,} were tried for the "
             f"{result.case.title}: {result.why_fewer}." for result in limited if result.why_fewer]
    head = ["case", "workers", "in one process", "edo", "target", "result"]
    return "\n\n".join([table(head, rows), *notes])


def _growth(results: Sequence[Result]) -> str:
    rows = [[result.case.title, str(one.subject.workers), _figure(one.peer, result),
             _figure(one.subject, result), f"{one.ratio:.2f}", f"≤ {one.target}", verdict(one.met)]
            for result in results if result.case.tenfold for one in result.comparisons()]
    return table(["cost of each", "workers", "so many", "ten times as many", "ratio", "target",
                  "result"], rows)


def _backends(results: Sequence[Result]) -> str:
    rows = [[result.case.title,
             *(_figure(result.best(workers, name), result) if column in result.case.backends else ""
               for column, (name, workers) in BACKENDS.items())]
            for result in results if result.case.backends]
    return table(["for each operation", *BACKENDS], rows)


def _figure(series: Series, result: Result) -> str:
    decimals = 0 if series.median >= 100 else 1 if series.median >= 10 else 2
    spread = f" ± {series.spread:.0%}" if len(series.samples) > 1 else ""
    return f"{series.median:,.{decimals}f} {result.case.unit}{spread}"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def table(head: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(head, *rows)]
    lines = [head, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
