"""The manual's pages, as their headings, links and blocks of code."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Block:
    name: str  # its section's anchor, and its number among that section's blocks of its language
    language: str
    line: int
    text: str
    lead: str  # the paragraph before it


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.anchors: list[str] = []
        self.links: list[str] = []
        self.spans: list[str] = []  # of code within a line
        self.blocks: list[Block] = []

        tokens = MarkdownIt("commonmark").enable("table").parse(path.read_text())
        numbers: Counter[tuple[str, str]] = Counter()
        lead = ""
        for index, token in enumerate(tokens):
            if token.type == "heading_open":
                self.add_anchor(tokens[index + 1].content)
            elif token.type in ("fence", "code_block") and token.map:
                section, language = self.anchors[-1], token.info.strip()
                numbers[section, language] += 1
                self.blocks.append(Block(f"{section}.{numbers[section, language]}", language,
                                         token.map[0] + 2, token.content, lead))
            elif token.type == "inline":
                lead = token.content
            for child in token.children or []:
                self.links += [str(child.attrs[key]) for key in ("href", "src")
                               if key in child.attrs]
                if child.type == "code_inline":
                    self.spans.append(child.content)

    def add_anchor(self, heading: str) -> None:
        """As GitHub names it."""
        anchor = name = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in self.anchors:
            repeats += 1
            anchor = f"{name}-{repeats}"
        self.anchors.append(anchor)


PAGES = {path: Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
