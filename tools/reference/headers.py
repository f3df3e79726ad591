"""Reads the public headers as prose and declarations. ctags says which names each line defines."""

import json
import re
import subprocess
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

PUBLIC = re.compile(r"\b(?:edo_[a-z]|EDO_[A-Z])\w*")
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
HEADING = re.compile(r"---- (.*?)\.?(?:\. (.*?))? ----\s*(.*)", re.DOTALL)
TERM = re.compile(r"^ *(\S+) {2,}(?=\S)", re.MULTILINE)
DECORATION = re.compile(r"^#.*\n|\bEDO_API |\bEDO__NEW_WORD |__attribute__\(\(.*?\)\)(?!\))\s*",
                        re.MULTILINE)
CONDITIONS = {"#ifdef SIM": "only under -DSIM", "#ifndef __cplusplus": "not in C++"}


@dataclass
class Paragraph:
    """Running text, an example that keeps its lines, or what a term in a list stands for."""
    text: str
    is_example: bool = False
    term: str = ""


@dataclass
class Entry:
    """A comment and the declarations below it. Any part may be missing."""
    heading: str = ""
    prose: list[Paragraph] = field(default_factory=list)
    code: str = ""
    names: list[str] = field(default_factory=list)


@dataclass
class Header:
    path: str  # as it is included
    introduction: list[Paragraph]
    entries: list[Entry]

    @property
    def page(self) -> str:
        return self.path.removesuffix(".h").replace("/", "-").replace("edo-edo", "edo")

    @property
    def summary(self) -> str:
        return re.split(r"[.:](?: |$)", self.introduction[0].text)[0]

    @property
    def names(self) -> list[str]:
        return [name for entry in self.entries for name in entry.names]


def uncomment(comment: str) -> str:
    return re.sub(r"(?m)^ \*(?: |$)", "", comment.strip()[3:-2].rstrip())


def paragraphs(text: str) -> list[Paragraph]:
    found = []
    for part in filter(str.strip, text.split("\n\n")):
        if TERM.match(part):
            cells = TERM.split(part)[1:]
            found += [Paragraph(" ".join(meaning.split()), term=term)
                      for term, meaning in zip(cells[::2], cells[1::2])]
        elif part.startswith("  "):
            found.append(Paragraph(textwrap.dedent(part), is_example=True))
        else:
            found.append(Paragraph(" ".join(part.split())))
    return found


def is_whole(item: str) -> bool:
    code = COMMENT.sub("", item).strip()
    if "/*" in code or code.endswith("\\"):
        return False
    if not code or code.startswith(("#", "EDO_DEFINE_AUTO(")):
        return True
    return code.count("{") == code.count("}") and code.endswith((";", "}"))


def items(path: Path) -> Iterator[tuple[range, str]]:
    """Each empty line, comment, directive and declaration, with the numbers of its lines."""
    item, first = "", 1
    for number, line in enumerate(path.read_text().splitlines(keepends=True), 1):
        item += line
        if is_whole(item):
            yield range(first, number + 1), item
            item, first = "", number + 1
    if item:
        raise SystemExit(f"{path}:{first}: cannot tell where this declaration ends")


def definitions(path: Path) -> list[tuple[int, str]]:
    """The public names, with their lines. A struct's tag is left to its typedef."""
    tags = subprocess.check_output(
        ["ctags-universal", "--quiet", "--options=NONE", "--output-format=json",
         "--language-force=C", "--kinds-C=defptvx", "--fields=Nn", "--sort=no", "-o", "-",
         "-D", "EDO_API=", "-D", "EDO_MUST_USE=", "-D", "EDO_DEFINE_AUTO(type,release)=", path],
        text=True)
    return [(tag["line"], tag["name"]) for tag in map(json.loads, tags.splitlines())
            if PUBLIC.fullmatch(tag["name"]) and not tag["name"].endswith("_H")]


def shown(item: str, varies: bool) -> str:
    """A declaration as a caller needs it, without attributes or a body."""
    if macro := re.match(r"#define \w+(\(.*?\))?", item):
        return macro[0] + " ...\n" if varies or re.search(r"\\\n|__", item) else item
    return re.sub(r"(?s)\) \{\n.*", ");\n", DECORATION.sub("", item))


def begin_entry(comment: str) -> Entry:
    text = uncomment(comment)
    if heading := HEADING.match(text):
        return Entry(heading[1], paragraphs(f"{heading[2] or ''}\n\n{heading[3]}"))
    return Entry(prose=paragraphs(text))


def read(include: Path, path: Path) -> Header:
    defined = definitions(path)
    times = Counter(name for _, name in defined)
    (_, introduction), *rest = items(path)
    entries, seen, condition = [Entry()], set(), ""
    internal = []  # entries with a private declaration, which may be all that they describe
    for lines, item in rest:
        names = [name for line, name in defined if line in lines and name not in seen]
        seen.update(names)
        if not item.strip():
            entries.append(Entry())
        elif item.startswith("/*"):
            entries.append(begin_entry(item))
        elif re.match(r"#(if|el|endif)", item):
            condition = CONDITIONS.get(item.strip(), "")
        elif names or item.startswith(("EDO_DEFINE_AUTO(", "struct edo_")):
            # The comment above is seldom about the reference count too.
            if entries[-1].code and names and names[0].endswith("_ref"):
                entries.append(Entry())
            varies = any(times[name] > 1 for name in names)
            code = shown(item, varies)
            if condition and not varies:
                code = f"{code.rstrip()} /* {condition} */\n"
            entries[-1].code += code
            entries[-1].names += names
        else:
            internal.append(entries[-1])
    return Header(str(path.relative_to(include)), paragraphs(uncomment(introduction)),
                  [entry for entry in entries
                   if entry.code or (entry not in internal and (entry.heading or entry.prose))])


def read_all(include: Path) -> list[Header]:
    paths = sorted(include.rglob("*.h"), key=lambda path: (path.name != "edo.h", str(path)))
    return [read(include, path) for path in paths]


def lay_out(headers: list[Header], width: int) -> None:
    """Breaks the declarations' lines anew, for a page of that width."""
    entries = [entry for header in headers for entry in header.entries if entry.code]
    between = "\n#pragma entry\n"
    style = {"BasedOnStyle": "LLVM", "IndentWidth": 4, "ColumnLimit": width,
             "AttributeMacros": ["EDO_MUST_USE"], "StatementMacros": ["EDO_DEFINE_AUTO"],
             "PenaltyReturnTypeOnItsOwnLine": 1000}
    text = subprocess.check_output(
        ["clang-format", "--assume-filename=reference.c", f"--style={json.dumps(style)}"],
        input=between.join(entry.code + "\n" for entry in entries), text=True)
    for entry, code in zip(entries, text.split(between), strict=True):
        entry.code = code.strip()
