"""The samples of a run, and their file, figures.json."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cases import CASES
from processes import Failure
from results import Result, Series

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Figures:
    hardware: str
    software: dict[str, str] = field(default_factory=dict)
    by_name: dict[str, Result] = field(default_factory=dict)

    @property
    def results(self) -> list[Result]:
        return [self.by_name[case.name] for case in CASES if case.name in self.by_name]

    @property
    def failures(self) -> list[str]:
        return [failure for result in self.results for failure in result.failures]

    def as_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, "hardware": self.hardware,
                           "software": self.software,
                           "cases": [_record(result) for result in self.results]}, indent=1)

    def save(self, path: Path) -> None:
        unfinished = path.with_suffix(".tmp")
        unfinished.write_text(self.as_json() + "\n")
        unfinished.replace(path)


def load(path: Path) -> Figures:
    """Only the samples are read, so the targets are today's."""
    cases = {case.name: case for case in CASES}
    try:
        stored = json.loads(path.read_text())
        if stored["format"] != FORMAT_VERSION:
            raise ValueError(f"its format is {stored['format']}, and not {FORMAT_VERSION}")
        return Figures(stored["hardware"], stored["software"], {
            one["name"]: Result(cases[one["name"]], one["count"], one["why_fewer"],
                                [Series(**series) for series in one["series"]], one["failures"])
            for one in stored["cases"] if one["name"] in cases})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Failure(f"cannot read {path}, which ./dev bench writes: {error}") from None


def _record(result: Result) -> dict[str, object]:
    return {
        "name": result.case.name,
        "title": result.case.title,
        "unit": result.case.unit,
        "count": result.count,
        "why_fewer": result.why_fewer,
        "failures": result.failures,
        "series": [asdict(one) for one in result.series],
        "comparisons": [{"workers": one.subject.workers, "subject": one.subject.variant,
                         "peer": one.peer.variant, "ratio": one.ratio, "error": one.error,
                         "target": one.target.ratio, "met": one.met}
                        for one in result.comparisons()],
        "limit": result.case.limit,
    }
