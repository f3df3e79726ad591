"""Compiles and runs the C in the pages.

Each page with C has a program, scaffolds/PAGE.c.in, which supplies what the blocks take for granted
and checks what they do. It includes the second block under "## Task sets" as "task-sets.2". Its
first line names the packages to build it with, one after another.
"""

import re
import tempfile
import unittest
from pathlib import Path

from installed import shell
from pages import PAGES, ROOT, Page

SCAFFOLDS = Path(__file__).with_name("scaffolds")
TUTORIAL = ROOT / "docs/tutorial.md"  # which test_tutorial.py follows
OTHER_LANGUAGES = {"", "text", "sh", "meson", "cmake", "ini", "yaml"}

BUILD_AND_RUN = """
cc -xc "$SCAFFOLD" -xnone -I. -MMD -MF "$PACKAGE.d" -o program -D_GNU_SOURCE -Werror -Wall -Wextra \
    -Wno-unused-parameter -Wno-missing-field-initializers $(pkg-config --cflags --libs "$PACKAGE")
cd "$(mktemp -d -p .)"
EDO_SEED=1 ../program
"""


def has_c(page: Page) -> bool:
    return any(block.language == "c" for block in page.blocks)


class Code(unittest.TestCase):
    def check(self, page: Page, folder: Path) -> None:
        blocks = [block for block in page.blocks if block.language == "c"]
        for block in blocks:
            (folder / block.name).write_text(f'#line {block.line} "{page.path.name}"\n{block.text}')
        scaffold = SCAFFOLDS / f"{page.path.stem}.c.in"
        packages = re.findall(r"\bedo[\w-]*", scaffold.read_text().partition("\n")[0])
        included = set()
        for package in packages:
            status, output = shell(BUILD_AND_RUN, folder, SCAFFOLD=str(scaffold), PACKAGE=package)
            self.assertEqual(status, 0, f"with {package}:\n{output}")
            included.update((folder / f"{package}.d").read_text().split())
        self.assertEqual([block.name for block in blocks if block.name not in included], [],
                         f"{scaffold.name} leaves these out")

    def test_each_block_compiles_and_each_pages_program_passes(self) -> None:
        for path, page in PAGES.items():
            if has_c(page) and path != TUTORIAL:
                with self.subTest(path.name), tempfile.TemporaryDirectory() as folder:
                    self.check(page, Path(folder))

    def test_each_scaffold_has_a_page(self) -> None:
        self.assertEqual({path.name for path in SCAFFOLDS.glob("*.c.in")},
                         {f"{path.stem}.c.in" for path, page in PAGES.items()
                          if has_c(page) and path != TUTORIAL})

    def test_no_c_hides_under_another_label(self) -> None:
        self.assertEqual([f"{path.name}:{block.line}" for path, page in PAGES.items()
                          for block in page.blocks if block.language != "c" and path != TUTORIAL
                          and (block.language not in OTHER_LANGUAGES
                               or re.search(r"(?m)\);( */\*.*)?$|^#include", block.text))], [])
