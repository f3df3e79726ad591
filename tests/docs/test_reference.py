"""The reference has every public name. The list is made here without the generator's help."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from pages import ROOT

REFERENCE = Path(os.environ["REFERENCE"])


def public_names() -> set[str]:
    names = set()
    for path in ROOT.glob("include/**/*.h"):
        code = re.sub(r'(?s)/\*.*?\*/|"[^"\n]*"|#include <.*?>|#ifndef (\w+)\n#define \1\n', " ",
                      path.read_text())
        names.update(re.findall(r"\b(?:edo_[a-z]|EDO_[A-Z])\w*\b(?!##)", code))
    return names


def render(page: Path) -> str:
    text = subprocess.check_output(["mandoc", "-Tascii", page], text=True)
    return re.sub(".\b", "", text)


class Reference(unittest.TestCase):
    names = public_names()

    def test_the_list_has_each_kind_of_name(self) -> None:
        self.assertLess({"edo_run", "edo_task", "edo_fn", "edo_map_model", "EDO_MS",
                         "EDO_FAULT_ALL", "edo_tls_connect"}, self.names)

    def test_the_index_leads_to_each_names_declaration(self) -> None:
        pages = {path.name: path.read_text() for path in REFERENCE.glob("html/*.html")}
        links = re.findall(r'href="([\w.-]+)#(\w+)"', pages["index.html"])
        found = {name for page, name in links if f'id="{name}"' in pages[page]}
        self.assertEqual(found, self.names)

    def test_each_name_has_a_man_page_that_declares_it(self) -> None:
        bodies = {f".so man3/{path.name}\n": render(path).partition("\nDESCRIPTION\n")[2]
                  for path in REFERENCE.glob("man3/edo-*.3")}
        found = {path.stem for path in REFERENCE.glob("man3/*_*.3")
                 if re.search(rf"\b{path.stem}\b", bodies[path.read_text()])}
        self.assertEqual(found, self.names)

    def test_no_page_shows_a_private_name(self) -> None:
        pages = [*REFERENCE.glob("html/*.html"), *REFERENCE.glob("man3/*.3")]
        self.assertEqual({name for page in pages
                          for name in re.findall(r"(?i)edo__\w+", page.read_text())}, set())

    def test_the_man_pages_are_well_formed(self) -> None:
        pages = [REFERENCE / "man3/edo.3", *REFERENCE.glob("man3/edo-*.3")]
        done = subprocess.run(["mandoc", "-Tlint", "-Wwarning", *pages], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        # They have no date, so that two builds give the same bytes.
        self.assertEqual([line for line in done.stdout.splitlines() if "missing date" not in line],
                         [])

    def test_a_comment_stays_text(self) -> None:
        text = r".so \fB<b>&amp;'"
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "edo").mkdir()
            (folder / "edo/edo.h").write_text(
                f"/* A header. */\n\n/* {text} */\nEDO_API int edo_a(void); /* {text} */\n")
            subprocess.run([sys.executable, "-B", ROOT / "tools/reference/generate.py", folder, "1",
                            folder], check=True)
            self.assertEqual(render(folder / "man3/edo.3").count(text), 2)
            page = (folder / "html/edo.html").read_text()
            self.assertEqual(page.count(r".so \fB&lt;b&gt;&amp;amp;&#x27;"), 2)
