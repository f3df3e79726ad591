"""Programs that are built with a sanitizer, against an edo that is not."""

import errno
import itertools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD"])
SOURCE = Path(__file__).resolve().with_name("sanitized_program.c")
BACKTRACE = os.environ["BACKTRACE_FLAGS"].split()
SIM_ARCHIVE = str(BUILD / "runtime/sim/libedo-sim.a")
SIM = ["-DSIM", SIM_ARCHIVE, *BACKTRACE]
SHARED = [f"-L{BUILD}/runtime/real", "-ledo", f"-Wl,-rpath,{BUILD}/runtime/real"]
STATIC = [str(BUILD / "runtime/real/libedo.a"), "-luring", *BACKTRACE]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Sanitized(unittest.TestCase):
    def setUp(self) -> None:
        self.program = str(Path(self.enterContext(tempfile.TemporaryDirectory()), "program"))

    def archive(self, compiler: str, sanitizer: str) -> str:
        """The path of that runtime. Skips the test without it."""
        names = f"lib{sanitizer}.a", f"libclang_rt.{sanitizer}-{os.uname().machine}.a"
        if not shutil.which(compiler):
            self.skipTest(f"needs {compiler}")
        path = output_of(compiler, f"-print-file-name={names[compiler == 'clang']}").strip()
        if not os.path.isabs(path):
            self.skipTest(f"needs {compiler}'s {sanitizer}")
        return path

    def build(self, compiler: str, *flags: str) -> None:
        subprocess.run([compiler, "-g", "-pthread", f"-I{SOURCE.parents[2]}/include", SOURCE,
                        *flags, "-o", self.program], check=True)

    def call(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        """Strict mode fails a run in which a sanitizer reads the simulated clock."""
        environment = {"PATH": os.environ["PATH"], "EDO_SEED": "1", "EDO_STRICT": "1",
                       "EDO_THREADS": "1", "UBSAN_OPTIONS": "print_stacktrace=1"}
        return subprocess.run([self.program, *arguments], env=environment, capture_output=True,
                              text=True, timeout=200)

    def check_symbols(self, *cases: str) -> None:
        for case in cases:
            with self.subTest(case):
                self.assertRegex(self.call(*case.split()).stderr,
                                 r"#[01] 0x\w+ in culprit \S*sanitized_program.c:\d+")

    def test_reports_have_symbols_anywhere_in_a_run(self) -> None:
        for compiler in "gcc", "clang":
            with self.subTest(compiler):
                self.archive(compiler, "asan")
                if compiler == "clang" and not shutil.which("llvm-symbolizer"):
                    self.skipTest("needs llvm-symbolizer")
                self.build(compiler, "-fsanitize=address,undefined", *SIM)
                self.check_symbols("freed test", "freed node in-place", "freed thread",
                                   "overflow thread in-place", "leak node")

    def test_reports_have_symbols_with_gccs_static_runtimes(self) -> None:
        for sanitizer, name, case in (("address", "asan", "freed node"),
                                      ("undefined", "ubsan", "overflow node in-place")):
            self.archive("gcc", name)
            self.build("gcc", f"-fsanitize={sanitizer}", f"-static-lib{name}", *SIM)
            self.check_symbols(case)

    def test_each_hook_that_a_sanitizer_calls_lets_it_through(self) -> None:
        hooks = set()
        # The first always reaches libc, and the others go by their caller.
        passing = {"pthread_key_create", "malloc", "realloc", "free"}
        code = output_of("objdump", "--disassemble", "--reloc", "--no-show-raw-insn", SIM_ARCHIVE)
        labels = {label for label, body in re.findall(r"(?s)<(\w+)>:\n(.*?)\n\n", code)
                  if "edo__sanitizer_count" in body}
        # objdump labels a function with only one of its names.
        symbols = re.findall(r"(?m)^(\S+) [TW] (\w+)$", output_of("nm", "-A", SIM_ARCHIVE))
        places = {place for place, name in symbols if name in labels}
        for place, name in symbols:
            if name.startswith("edo__hook_"):
                hooks.add(name.removeprefix("edo__hook_"))
                if place in places:
                    passing.add(name.removeprefix("edo__hook_"))
        if "ask_in_run" in labels:
            passing |= {"getrlimit", "setrlimit"}  # which call it
        for compiler in "gcc", "clang":
            with self.subTest(compiler):
                wanted = output_of("nm", "-Au", self.archive(compiler, "asan")).splitlines()
                called = hooks & {line.split()[-1] for line in wanted if "interceptors" not in line}
                self.assertIn("pipe", called)
                self.assertEqual(called - passing, set(), "these need UNHOOKED_FOR_SANITIZERS()")

    def test_tsan_is_refused_in_one_line(self) -> None:
        for compiler, library in itertools.product(("gcc", "clang"), (SHARED, STATIC, SIM)):
            with self.subTest(compiler, library=library):
                self.archive(compiler, "tsan")
                self.build(compiler, "-fsanitize=thread", *library)
                for done in self.call("none", "test"), self.call("none", "test", "in-place"):
                    self.assertRegex(done.stderr, r"\Aedo: .*edo-sim-race.*-Db_sanitize=thread\n\Z")
                    self.assertEqual(done.returncode, errno.ENOEXEC)


if __name__ == "__main__":
    unittest.main()
