"""Every function that glibc exports is hooked, or libc-hooks/unhooked.txt says why it need not be.

ARCHIVE names libedo-sim.a. The glibc is the one that CC links with, or the one in the folder GLIBC.
"""
import os
import re
import shlex
import subprocess
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The rest of glibc only computes (libm, libmvec, libBrokenLocale), or is loaded by glibc itself or
# by a debugger and not linked with.
LIBRARIES = ["libc.so.6", "libanl.so.1", "libdl.so.2", "libnsl.so.1", "libpthread.so.0",
             "libresolv.so.2", "librt.so.1", "libutil.so.1", "ld-linux-*"]


def symbols(*arguments: str) -> list[tuple[str, str]]:
    """The name and version of each function that the file defines for others."""
    table = subprocess.check_output(["readelf", "--wide", *arguments], text=True)
    return re.findall(r"(?m) I?FUNC +(?:GLOBAL|WEAK) +DEFAULT +(?:\[\w+\] +)?\d+ (\w+)@*(\S*)$",
                      table)


def glibc_folder() -> Path:
    if "GLIBC" in os.environ:
        return Path(os.environ["GLIBC"])
    command = [*shlex.split(os.environ.get("CC", "cc")), "-print-file-name=libc.so.6"]
    return Path(subprocess.check_output(command, text=True).strip()).resolve().parent


def exported() -> set[str]:
    folder = glibc_folder()
    return {name for pattern in LIBRARIES for library in folder.glob(pattern)
            for name, version in symbols("--dyn-syms", str(library)) if version != "GLIBC_PRIVATE"}


def groups() -> dict[tuple[str, str], list[str]]:
    """The names under each heading, by its verdict and its title."""
    text = re.sub(r"(?m)^#.*\n", "", (ROOT / "libc-hooks/unhooked.txt").read_text())
    before, *parts = re.split(r"(?m)^\[(harmless|limit): (.+)\]$", text)
    assert not before.strip(), "a name stands before the first heading"
    return {(verdict, title): names.split()
            for verdict, title, names in zip(parts[::3], parts[1::3], parts[2::3])}


class Exports(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.hooked = {name for name, _ in symbols("--syms", os.environ["ARCHIVE"])}
        self.groups = groups()
        self.listed = Counter(name for names in self.groups.values() for name in names)

    def test_each_function_is_hooked_or_listed(self) -> None:
        functions = exported()
        self.assertLessEqual({"read", "memcpy", "inet_net_pton"}, functions)
        self.assertEqual(sorted(functions - self.hooked - set(self.listed)), [],
                         "hook these, refuse them, or add them to libc-hooks/unhooked.txt")

    def test_the_list_has_plain_names_once_each(self) -> None:
        self.assertEqual([name for name, count in self.listed.items()
                          if count > 1 or not re.fullmatch(r"\w+", name)], [])

    def test_no_limit_has_a_hook(self) -> None:
        self.assertEqual([name for (verdict, _), names in self.groups.items() for name in names
                          if verdict == "limit" and name in self.hooked], [])

    def test_the_manual_has_a_row_for_each_limit(self) -> None:
        page = (ROOT / "docs/libc.md").read_text()
        section = page.partition("\n## What still comes from the host\n")[2].partition("\n## ")[0]
        self.assertEqual(re.findall(r"(?m)^\| (.+?) \|", section)[1:],
                         [title for verdict, title in self.groups if verdict == "limit"])


if __name__ == "__main__":
    unittest.main()
