"""What the pages refer to exists."""

import re
import unittest
from urllib.parse import unquote, urlsplit

from pages import PAGES, ROOT

NAME = re.compile(r"\b(?:edo_[a-z]|EDO_[A-Z])\w*")


class Links(unittest.TestCase):
    def test_each_link_leads_to_a_file_and_a_heading(self) -> None:
        broken = []
        for path, page in PAGES.items():
            for link in map(urlsplit, page.links):
                if link.scheme:
                    continue
                target = (path.parent / unquote(link.path)).resolve() if link.path else path
                anchors = PAGES[target].anchors if target in PAGES else []
                if not target.exists() or link.fragment not in ["", *anchors]:
                    broken.append(f"{path.name}: {link.geturl()}")
        self.assertEqual(broken, [])

    def test_the_readme_lists_each_page(self) -> None:
        listed = {ROOT / link for link in PAGES[ROOT / "README.md"].links}
        self.assertEqual(set(PAGES) - listed, {ROOT / "README.md"})

    def test_each_name_in_the_text_is_in_the_sources(self) -> None:
        """A name that ends in _ stands for those that begin so."""
        known = {"edo_gdb"}
        for pattern in "include/**/*.h", "runtime/**/*.c", "dev", "tools/*.sh", "packaging/*.map":
            for path in ROOT.glob(pattern):
                known.update(NAME.findall(path.read_text()))
        known |= {name[:end + 1] for name in known for end in range(len(name)) if name[end] == "_"}
        self.assertEqual([f"{path.name}: {name}" for path, page in PAGES.items()
                          for name in NAME.findall(" ".join(page.spans)) if name not in known], [])
