"""Draws each case's ratios to tokio as SVG, worst first. The scale is logarithmic, so a loss by
some factor is as long as a win by it."""

import math
from xml.sax.saxutils import escape

from cases import EPOLL
from figures import Figures
from report import geometric_mean, ratio_text
from results import Result, times_with_tokio

COLUMN, LABELS, PER_DOUBLING, ROW, BAR, TOP = 470, 208, 31, 17, 6, 84
LEAST, MOST = 1 / 8, 8  # bars end here
TICKS = {1 / 8: "1/8", 1 / 4: "1/4", 1 / 2: "1/2", 1: "1", 2: "2", 4: "4", 8: "8"}
FASTER, SLOWER = {1: "#1f5fbf", 2: "#8ab4ec"}, {1: "#c62f1e", 2: "#f2a08f"}


def text(x: float, y: float, words: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def place(ratio: float) -> float:
    return LABELS + PER_DOUBLING * math.log2(min(max(ratio, LEAST), MOST) / LEAST)


def row(result: Result, top: float) -> list[str]:
    ours, on_epoll = result.with_tokio("edo"), result.with_tokio(EPOLL)
    parts = [text(LABELS - 6, top + 12, result.case.title, "end")]
    for workers, one in ours.items():
        y = top + 2 + (workers - 1) * (BAR + 1)
        ends = place(1), place(one.ratio)
        colour = (SLOWER if one.ratio > 1 else FASTER)[workers]
        parts += [box(min(ends), y, max(ends) - min(ends), BAR, colour),
                  text(place(MOST) + 8 + 28 * (workers - 1), top + 12, ratio_text(one),
                       more=f' fill="{SLOWER[1]}"' if one.ratio > 1 else "")]
        if workers in on_epoll:
            parts.append(box(place(on_epoll[workers].ratio) - 1, y, 2, BAR, "black"))
    return parts


def column(results: list[Result], left: float) -> list[str]:
    parts = [f'<g transform="translate({left},{TOP})">']
    parts += [box(4, ROW * number, COLUMN - 8, ROW, "#f3f3f3")
              for number in range(0, len(results), 2)]
    for ratio, label in TICKS.items():
        parts += [box(place(ratio) - 0.5, 0, 1, ROW * len(results),
                      "#555" if ratio == 1 else "#ddd"), text(place(ratio), -5, label, "middle")]
    for number, result in enumerate(results):
        parts += row(result, ROW * number)
    return [*parts, "</g>"]


def legend(y: float) -> list[str]:
    parts = []
    for x, workers, words in (10, 1, "1 worker"), (120, 2, "2 workers"):
        parts += [box(x, y - 7, 16, BAR, FASTER[workers]),
                  box(x + 16, y - 7, 16, BAR, SLOWER[workers]), text(x + 37, y, words)]
    return [*parts, box(236, y - 7, 2, BAR, "black"), text(243, y, "on epoll"),
            text(320, y, "Bars and numbers are for io_uring. Blue is faster than tokio, and red "
                         "is slower.")]


def chart(figures: Figures) -> str:
    results = sorted((one for one in figures.results if one.with_tokio("edo")),
                     key=lambda result: -max(one.ratio
                                             for one in result.with_tokio("edo").values()))
    rows = (len(results) + 1) // 2
    mean = geometric_mean(times_with_tokio(results, "edo"))
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * COLUMN}" '
        f'height="{TOP + ROW * rows + 10}" font-family="Helvetica, Arial, sans-serif" '
        'font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 24, f"edo's cost × tokio's, worst first. The geometric mean is {mean:.2f}.",
             more=' font-size="16" font-weight="bold"'),
        *legend(46), *column(results[:rows], 0), *column(results[rows:], COLUMN), "</svg>"])
