"""Writes an HTML page for each header, and an index of all names. They need no network."""

import re
import shutil
from html import escape
from pathlib import Path

from headers import COMMENT, PUBLIC, Header, Paragraph

WIDTH = 100


class Site:
    def __init__(self, headers: list[Header], version: str) -> None:
        self.headers, self.version = headers, version
        self.homes = {name: header for header in headers for name in header.names}

    def linked(self, text: str, undefined: list[str] | None = None) -> str:
        """Each name leads to its definition. One in `undefined` is defined here, and taken out."""
        def link(match: re.Match[str]) -> str:
            name = match[0]
            if name not in self.homes:
                return name
            anchor = ""
            if undefined and name in undefined:
                undefined.remove(name)
                anchor = f' id="{name}"'
            return f'<a{anchor} href="{self.homes[name].page}.html#{name}">{name}</a>'
        return PUBLIC.sub(link, escape(text))

    def prose(self, paragraphs: list[Paragraph]) -> str:
        def one(paragraph: Paragraph) -> str:
            text = self.linked(paragraph.text)
            if paragraph.term:
                return f"<dl><dt>{escape(paragraph.term)}</dt><dd>{text}</dd></dl>\n"
            if paragraph.is_example:
                return f'<pre class="example">{text}</pre>\n'
            return f"<p>{text}</p>\n"
        return "".join(map(one, paragraphs))

    def code(self, text: str, names: list[str]) -> str:
        undefined = list(names)
        return "".join(
            f"<i>{self.linked(part)}</i>" if part.startswith("/*") else self.linked(part, undefined)
            for part in re.split(f"(?s)({COMMENT.pattern})", text))

    def frame(self, title: str, body: str) -> str:
        menu = "".join(f'<a href="{header.page}.html">{escape(header.path)}</a>\n'
                       for header in self.headers)
        return ('<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
                '<meta name="viewport" content="width=device-width">\n'
                f'<title>{escape(title)}</title>\n<link rel="stylesheet" href="style.css">\n'
                f"<main>\n<h1>{escape(title)}</h1>\n{body}</main>\n"
                f'<nav>\n<a href="index.html"><b>edo {escape(self.version)}</b></a>\n{menu}</nav>\n'
                "</html>\n")

    def page(self, header: Header) -> str:
        body = self.prose(header.introduction)
        for entry in header.entries:
            if entry.heading:
                body += f"<h2>{escape(entry.heading)}</h2>\n"
            text = self.prose(entry.prose)
            if entry.code:
                text = f"<section>{text}<pre>{self.code(entry.code, entry.names)}</pre></section>\n"
            body += text
        return self.frame(f"<{header.path}>", body)

    def index(self) -> str:
        rows = "".join(f'<dl><dt><a href="{header.page}.html">{escape(header.path)}</a></dt>'
                       f"<dd>{escape(header.summary)}</dd></dl>\n" for header in self.headers)
        names = "".join(f"<li>{self.linked(name)}\n" for name in sorted(self.homes, key=str.lower))
        return self.frame("edo reference",
                          '<p>Every call follows the <a href="edo.html">conventions</a>.</p>\n'
                          f"<h2>Headers</h2>\n{rows}<h2>Names</h2>\n<ul>\n{names}</ul>\n")


def write(headers: list[Header], folder: Path, version: str) -> None:
    site = Site(headers, version)
    for header in headers:
        (folder / f"{header.page}.html").write_text(site.page(header))
    (folder / "index.html").write_text(site.index())
    shutil.copyfile(Path(__file__).with_name("style.css"), folder / "style.css")
