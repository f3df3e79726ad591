"""Draws the ratios in the JSON of `./dev bench --json`, from standard input, as SVG."""

import json
import sys
from typing import Any
from xml.sax.saxutils import escape

LEFT, SCALE, LONGEST, ROW, BAR, TOP = 470, 220, 1.6, 30, 11, 46
COLOURS = {1: "#1f5fbf", 2: "#8ab4ec"}


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def chart(figures: dict[str, Any]) -> str:
    rows: dict[str, list[dict[str, Any]]] = {}
    for case in figures["cases"]:
        for one in case["comparisons"]:
            if (case["headline"] and one["subject"] != "edo-migratable"
                    and not one["against"].startswith("edo")):
                rows.setdefault(f"{case['title']}, against {one['against']}", []).append(one)
    width, height = LEFT + SCALE * LONGEST + 50, TOP + ROW * len(rows) + 10
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             text(10, 18, "edo's cost as a share of the peer's. Shorter is better. "
                          "Dark: 1 worker. Light: 2 workers."),
             f'<path d="M{LEFT + SCALE},{TOP - 6} V{height - 6}" stroke="#999"/>',
             text(LEFT + SCALE, TOP - 10, "the peer", "middle")]
    for number, (title, comparisons) in enumerate(rows.items()):
        middle = TOP + ROW * (number + 0.5)
        parts.append(text(LEFT - 8, middle + 4, title, "end"))
        for place, one in enumerate(comparisons):
            y = middle + (place - len(comparisons) / 2) * (BAR + 1)
            length = SCALE * min(one["ratio"], LONGEST)
            parts += [f'<rect x="{LEFT}" y="{y:.0f}" width="{length:.0f}" height="{BAR}" '
                      f'fill="{COLOURS[one["workers"]]}"/>',
                      text(LEFT + length + 4, y + BAR - 1, f"{one['ratio']:.2f}")]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    try:
        print(chart(json.load(sys.stdin)))
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"chart: expected the output of ./dev bench --json: {error!r}")
