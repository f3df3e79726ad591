"""A node's memory is counted alike by every build, and an allocator of the program's own works."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD"])
SOURCE = Path(__file__).resolve().with_name("hungry_program.cpp")
LIBRARY = """
#include <stdlib.h>
void *library_allocates(size_t size) { void *volatile block = malloc(size); return block; }
"""
OWN_MALLOC = """
#include <string.h>
static _Alignas(16) char heap[64 << 20];
static size_t used;
void *malloc(size_t size) { return heap + __sync_fetch_and_add(&used, size + 16 - size % 16); }
void *calloc(size_t count, size_t size) { return malloc(count * size); }
void *realloc(void *old, size_t size) {
    return old ? memmove(malloc(size), old, size) : malloc(size);
}
void free(void *block) {}
"""
PLACES = ["900000 bytes in 1 block at hoard", "131072 bytes in 1 block at hoard",
          "70000 bytes in 1 block at hoard", "60000 bytes in 1 block at library_allocates",
          "50001 bytes in 1 block at hoard", "40001 bytes in 1 block at hoard"]


class Memory(unittest.TestCase):
    root: Path
    plain: list[str]

    @classmethod
    def setUpClass(cls) -> None:
        cls.root = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (cls.root / "library.c").write_text(LIBRARY)
        (cls.root / "own.c").write_text(OWN_MALLOC)
        cls.shell("cc -g -shared -fPIC library.c -o liblibrary.so; cc -fno-builtin -c own.c")
        cls.compile("g++", "plain.o")
        cls.link("g++ plain.o")
        cls.plain = cls.holders()

    @classmethod
    def shell(cls, script: str, status: int = 0) -> str:
        environment = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(cls.root),
                       "PKG_CONFIG_PATH": str(BUILD / "meson-uninstalled")}
        done = subprocess.run(["bash", "-e", "-c", script], cwd=cls.root, env=environment,
                              text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.returncode == status, done.stdout
        return done.stdout

    @classmethod
    def compile(cls, command: str, output: str, package: str = "edo-sim") -> None:
        cls.shell(f"{command} -g -c {SOURCE} -I{SOURCE.parents[2]}/include "
                  f"$(pkg-config --cflags {package}) -o {output}")

    @classmethod
    def link(cls, command: str, package: str = "edo-sim") -> None:
        cls.shell(f"{command} -L{BUILD}/runtime/sim -L{BUILD}/runtime/sim/race "
                  f"$(pkg-config --libs {package}) -L. -llibrary")

    @classmethod
    def holders(cls) -> list[str]:
        report = cls.shell("./a.out --seed=1 --seeds=1 hoard", 1)
        assert "passed its memory_budget" in report, report
        return re.findall(r"held \d+ bytes in \d+|\d+ bytes in \d+ blocks? at \w+", report)

    def passes(self, tests: str) -> None:
        self.shell(f"./a.out --seed=1 --seeds=5 --check-determinism {tests}")

    def test_the_places_are_the_programs(self) -> None:
        self.assertEqual(self.plain[1:7], PLACES)

    def test_malloc_fails_and_new_throws(self) -> None:
        self.link("g++ plain.o")
        self.passes("malloc new careful")

    def test_every_build_counts_the_same(self) -> None:
        for command, package, tests in (
                ("g++ -O2", "edo-sim-race", "malloc new careful"),
                ("g++ -fsanitize=address", "edo-sim", "malloc careful"),
                ("clang++ -O2", "edo-sim", "malloc new careful"),
                ("clang++ -fsanitize=address", "edo-sim", "careful")):
            with self.subTest(command):
                if not shutil.which(command.split()[0]):
                    self.skipTest(f"needs {command}")
                self.compile(command, "other.o", package)
                self.link(f"{command} other.o", package)
                self.assertEqual(self.holders(), self.plain)
                self.passes(tests)

    def test_an_allocator_in_a_shared_library_is_counted(self) -> None:
        self.link("g++ plain.o -Wl,--no-as-needed -lmimalloc")
        self.assertIn(PLACES[0], self.holders())
        self.passes("malloc careful")

    def test_a_malloc_in_the_program_is_left_alone(self) -> None:
        self.link("g++ plain.o own.o")
        self.passes("hoard careful")


if __name__ == "__main__":
    unittest.main()
