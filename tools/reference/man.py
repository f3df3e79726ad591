"""Writes a man page for each header, and for each name a page that leads there."""

import re
from pathlib import Path

from headers import PUBLIC, Header, Paragraph

WIDTH = 71  # what an indent leaves of 80 columns
ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti",
                         "^": r"\(ha", '"': r"\(dq"})


def escape(text: str) -> str:
    """No line of the result is a request, and no character changes its shape."""
    return re.sub(r"(?m)^\.", r"\\&.", text.translate(ESCAPES))


def marked(text: str, names: set[str]) -> str:
    return "".join(rf"\fB{part}\fR" if part in names else escape(part)
                   for part in re.split(f"({PUBLIC.pattern})", text))


def prose(paragraphs: list[Paragraph], names: set[str]) -> list[str]:
    lines = []
    for paragraph in paragraphs:
        text = marked(paragraph.text, names)
        if paragraph.term:
            lines += [".TP 15", rf"\fB{escape(paragraph.term)}\fR", text]
        elif paragraph.is_example:
            lines += [".IP", ".EX", text, ".EE"]
        else:
            lines += [".PP", text]
    return lines


def related(header: Header, headers: list[Header]) -> list[str]:
    """The pages whose names it mentions, or all those that are named after it."""
    mentioned = set(PUBLIC.findall(repr(header)))
    return [other.page for other in headers if other is not header and (
        other.page == "edo" or other.page.startswith(f"{header.page}-")
        or mentioned.intersection(other.names))]


def page(header: Header, headers: list[Header], version: str) -> str:
    known = {name for other in headers for name in other.names}
    lines = [f'.TH {escape(header.page.upper())} 3 "" "edo {escape(version)}" "edo reference"',
             ".nh", ".ad l", ".SH NAME",
             rf"{escape(', '.join([header.page, *header.names]))} \- {escape(header.summary)}",
             ".SH SYNOPSIS", f".B #include <{escape(header.path)}>",
             ".SH DESCRIPTION", *prose(header.introduction, known)]
    for entry in header.entries:
        if entry.heading:
            lines.append(f".SS {escape(entry.heading)}")
        lines += prose(entry.prose, known)
        if entry.code:
            # No gap parts a comment from the declarations that it is about.
            lines += [".RS 2" if entry.prose else ".PP\n.RS 2", ".EX",
                      marked(entry.code, set(entry.names)), ".EE", ".RE"]
    lines += [".SH SEE ALSO",
              ",\n".join(rf"\fB{escape(other)}\fR(3)" for other in related(header, headers))]
    return re.sub(r"(?m)^(\.S[HS] .*\n)\.PP\n", r"\1", "\n".join(lines)) + "\n"


def write(headers: list[Header], folder: Path, version: str) -> None:
    for header in headers:
        (folder / f"{header.page}.3").write_text(page(header, headers, version))
        for name in header.names:
            (folder / f"{name}.3").write_text(f".so man3/{header.page}.3\n")
