"""Installs the build, and uses it as a user would."""

import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from user_sources import CXX_LIBRARY, CXX_LIBRARYS_USER, RACY_CXX_TEST, RACY_TEST, SECURE_SERVICE

BUILD = os.environ["BUILD"]

SERVICE = """
#include <edo/edo.h>
#include <stdio.h>
#include <time.h>
static int root(void *arg) {
    (void)arg;
    EDO_TIMEOUT(EDO_MS(1));
    printf("%s in the year %s\\n", edo_sleep(EDO_FOREVER) == -ETIME ? "timed out" : "woke",
           time(NULL) < 1000000000 ? "2000" : "of today");
    return 0;
}
int main(void) { return edo_run(root, NULL, NULL) != 0; }
"""

TEST_PROGRAM = """
#include <edo/sim.h>
static int pass(void *arg) { return arg != NULL; }
static const edo_sim_test test = {"a", pass, .options.max_seeds = 10};
int main(int argc, char **argv) { return edo_sim_main(argc, argv, &test, 1); }
"""

STATIC = "--static edo | sed 's/-ledo/-l:libedo.a/'"


class Installed(unittest.TestCase):
    root: Path
    prefix: Path
    libdir: Path

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.root = Path(scratch.name)
        subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir",
                        cls.root], check=True)
        options = json.loads(Path(BUILD, "meson-info/intro-buildoptions.json").read_text())
        values = {option["name"]: option["value"] for option in options}
        cls.prefix = cls.root / values["prefix"].lstrip("/")
        cls.libdir = cls.prefix / values["libdir"]
        (cls.root / "app.c").write_text(SERVICE)

    def shell(self, script: str, status: int = 0) -> str:
        """Runs it with `flags` standing for pkg-config, and gives its output."""
        environment = {**os.environ, "PKG_CONFIG_PATH": str(self.libdir / "pkgconfig"),
                       "LD_LIBRARY_PATH": f"{self.libdir}:{self.root}", "PREFIX": str(self.prefix),
                       "LIBDIR": str(self.libdir)}
        preamble = 'flags() { pkg-config --define-variable=prefix="$PREFIX" "$@"; }\n'
        done = subprocess.run(["bash", "-e", "-c", preamble + script], cwd=self.root, text=True,
                              env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def defined(self, arguments: str) -> set[str]:
        lines = self.shell(f"nm --defined-only --extern-only {arguments}").splitlines()
        symbols = (line.split() for line in lines)  # a version is a symbol of kind A
        return {words[2].split("@")[0] for words in symbols if len(words) == 3 and words[1] != "A"}

    def test_one_source_builds_and_runs_on_both_backends(self) -> None:
        for package, year in ("edo", "of today"), ("edo-sim", "2000"):
            output = self.shell(f"$CC app.c $(flags --cflags --libs {package}); ./a.out")
            self.assertIn(f"timed out in the year {year}", output)

    def test_tls_builds_on_both_backends_and_goes_by_their_clocks(self) -> None:
        (self.root / "secure.c").write_text(SECURE_SERVICE)
        output = self.shell(
            "export PEM=$(openssl req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=a "
            "-addext subjectAltName=DNS:a.test 2>/dev/null); "
            "$CC secure.c $(flags --cflags --libs edo-tls); ./a.out; "
            "$CC secure.c $(flags --cflags --libs edo-tls-sim); "
            "./a.out; ./a.out $(date +%s)")
        self.assertRegex(output, "agreed\n(.*\n)*.*not yet valid\n(.*\n)*agreed\n")

    def test_each_compiler_finds_a_race_in_a_fortified_call(self) -> None:
        (self.root / "racy.c").write_text(RACY_TEST)
        for compiler in filter(shutil.which, ("gcc", "clang")):
            self.shell(f"{compiler} -c -g -O2 -D_FORTIFY_SOURCE=2 -flto -Wall -Werror racy.c "
                       "$(flags --cflags edo-sim-race); "
                       f"{compiler} racy.o $(flags --libs edo-sim-race); ./a.out")
            self.assertRegex(self.shell("./a.out race", 1),
                             r"a data race between (.*\n)*.* wrote 21 bytes in memcpy")

    def test_cxx_races_on_a_delete_but_not_on_a_shared_ptr_or_a_static(self) -> None:
        (self.root / "racy.cpp").write_text(RACY_CXX_TEST)
        self.shell("c++ racy.cpp $(flags --cflags --libs edo-sim-race); ./a.out")
        self.assertRegex(self.shell("./a.out race", 1),
                         r"Shape::~Shape(.*\n)*.*in a block of 16 bytes(.*\n)*.* freed it")

    def test_a_race_build_that_lost_its_instrumentation_says_so(self) -> None:
        self.assertIn("none of its code calls the race check", self.shell(
            "$CC -E app.c $(flags --cflags edo-sim-race) -o app.i; "
            "$CC app.i $(flags --libs edo-sim-race); ./a.out", 1))

    def test_the_archive_links(self) -> None:
        self.assertIn("timed out", self.shell(
            f"$CC app.c $(flags --cflags --libs {STATIC}); LD_LIBRARY_PATH= ./a.out"))

    def test_the_wrong_library_is_a_link_error_that_explains_itself(self) -> None:
        self.assertIn("edo_compiled_with_DSIM_so_link_edo_sim_not_edo",
                      self.shell("$CC -DSIM app.c $(flags --cflags --libs edo)", 1))
        self.assertIn("edo_compiled_without_DSIM_so_link_edo_not_edo_sim",
                      self.shell("$CC -O2 -Wl,--gc-sections -fdata-sections app.c "
                                 "$(flags --cflags --libs edo-sim) -USIM", 1))

    def test_the_shared_library_exports_public_names_only(self) -> None:
        names = self.defined('--dynamic "$LIBDIR/libedo.so" "$LIBDIR/libedo-tls.so"')
        self.assertLess({"edo_run", "edo_tls_connect"}, names)
        self.assertEqual([name for name in names if not re.match("edo_[a-z]", name)], [])

    def test_edo_holds_no_hook(self) -> None:
        self.assertIn("clock_gettime", self.defined('"$LIBDIR/libedo-sim.a"'))
        names = self.defined('"$LIBDIR/libedo.a"')
        self.assertEqual([name for name in names if not name.startswith("edo_")], [])
        self.assertEqual([name for name in names if "hook" in name], [])

    def test_both_backends_have_every_public_call(self) -> None:
        real = self.defined('--dynamic "$LIBDIR/libedo.so"')
        self.assertEqual(real - self.defined('"$LIBDIR/libedo-sim.a"'),
                         {"edo_compiled_without_DSIM_so_link_edo_not_edo_sim"})

    def test_malloc_stays_libcs(self) -> None:
        for package in "edo", "edo-sim":
            bindings = self.shell(f"$CC app.c $(flags --cflags --libs {package}); "
                                  "LD_DEBUG=bindings ./a.out")
            providers = set(re.findall(r" to (\S+) .*symbol `malloc'", bindings))
            hook = {"a.out"} if package == "edo-sim" else set()
            self.assertEqual({Path(name).name for name in providers} - {"libc.so.6"}, hook)
            self.assertTrue(providers)

    def test_a_cxx_library_in_a_c_program_keeps_its_operator_new(self) -> None:
        (self.root / "cxx.cpp").write_text(CXX_LIBRARY)
        (self.root / "user.c").write_text(CXX_LIBRARYS_USER)
        self.shell("c++ -shared -fPIC cxx.cpp -o libcxx.so")
        for package in "edo", STATIC, "edo-sim":
            for way in "-L. -lcxx", "-DLATE":
                self.assertRegex(
                    self.shell(f"$CC user.c {way} $(flags --cflags --libs {package}); ./a.out"),
                    r"new is in \S*libstdc\+\+")

    def test_a_missing_mimalloc_is_reported(self) -> None:
        self.assertIn("cannot load mimalloc: ", self.shell(
            "$CC app.c $(flags --cflags --libs edo); mkdir broken; "
            "touch broken/libmimalloc.so.{2,3}; LD_LIBRARY_PATH=broken:$LIBDIR ./a.out", 127))

    def test_a_hook_leads_to_a_preloaded_function_before_libcs(self) -> None:
        (self.root / "preload.c").write_text("int getppid(void) { return 77; }")
        (self.root / "parent.c").write_text(
            "#include <edo/edo.h>\nint getppid(void);\n"
            "int main(int argc, char **argv) { return argc > 1 ? edo_run(0, 0, 0) : getppid(); }")
        self.shell("$CC -w parent.c $(flags --cflags --libs edo-sim) -o parent")
        for style in "gnu", "sysv":
            self.shell(f"$CC -shared -fPIC preload.c -Wl,--hash-style={style} -o preload.so; "
                       "LD_PRELOAD=./preload.so ./parent", 77)

    def test_no_variable_is_read_with_plain_getenv(self) -> None:
        # The race check only passes the program's own calls of getenv on.
        wanted = self.shell('nm --print-file-name --undefined-only "$LIBDIR"/libedo*.a | '
                            'grep -v race.a:libc_state').split()
        self.assertIn("secure_getenv", wanted)
        self.assertNotIn("getenv", wanted)

    @unittest.skipUnless(os.geteuid() == 0, "needs the right to change its group")
    def test_a_privileged_program_ignores_edos_variables(self) -> None:
        (self.root / "test.c").write_text(TEST_PROGRAM)
        self.shell(f"$CC app.c $(flags --cflags --libs {STATIC}) -o real; "
                   "$CC test.c $(flags --cflags --libs edo-sim) -o test")
        names = "DRIVER TRACE STALL_WARNING DUMP_SIGNAL STACK_MARKS SEED BREAK STRICT RECIPE STORY"
        variables = {f"EDO_{name}": "nonsense" for name in names.split()}
        for command in ["./real"], ["./test", "--seeds=2", "--check-determinism"]:
            for group in os.getgid(), os.getgid() + 1:  # as a set-group-ID program has
                done = subprocess.run(command, cwd=self.root, env=variables, timeout=200,
                                      capture_output=True, text=True,
                                      preexec_fn=functools.partial(os.setegid, group))
                obeyed = group == os.getgid()
                self.assertEqual((done.returncode != 0, "nonsense" in done.stderr),
                                 (obeyed, obeyed), done.stderr)

    def test_each_header_compiles_alone_as_c11_and_as_cpp17(self) -> None:
        for compiler in "$CC -xc -std=c11", "c++ -xc++ -std=c++17":
            for package, headers in ("edo-sim", ""), ("edo", "! -path '*/edo/sim*'"):
                self.assertEqual("", self.shell(
                    f"{compiler} -Wall -Wextra -Wpedantic -fsyntax-only "
                    f'$(flags --cflags {package}) $(find "$PREFIX/include" -name "*.h" {headers})'))

    def test_a_goto_past_a_scope_does_not_compile(self) -> None:
        (self.root / "jump.c").write_text(
            "#include <edo/edo.h>\nvoid f(void) { goto out; EDO_SHIELD(); out:; }\n")
        complaint = self.shell("$CC -c jump.c $(flags --cflags edo)", 1)
        self.assertIn("jump", complaint.split("error")[1])

    def test_hooks_that_the_link_lost_are_reported(self) -> None:
        self.assertIn("the libc hooks were lost in the link", self.shell(
            "$CC app.c $(flags --cflags --libs edo-sim) -Wl,--exclude-libs,ALL; ./a.out", 1))

    @unittest.skipUnless(shutil.which("clang"), "needs clang")
    def test_clangs_sanitizers_displace_no_hook(self) -> None:
        runtimes = self.shell("echo $(clang -print-runtime-dir)/libclang_rt.[at]san[-.]*a")
        present = " ".join(path for path in runtimes.split() if os.path.exists(path))
        if not present:
            self.skipTest("needs clang's sanitizers")
        lines = self.shell('nm -A "$LIBDIR/libedo-sim.a"').splitlines()
        weak = {"__interceptor_" + line.split()[-1] for line in lines if " W " in line}
        self.assertIn("__interceptor_sync", weak)
        optional = {"__interceptor_" + line.split()[-1] for line in lines
                    if " W " in line and "core_malloc.c.o:" in line}
        self.assertEqual(weak & self.defined(present) - optional, set(), "make these hooks STRONG")

    def test_two_copies_of_the_hooks_are_reported(self) -> None:
        self.assertIn("two copies of the libc hooks", self.shell(
            "$CC -shared -fPIC -Dmain=other app.c $(flags --cflags --libs edo-sim) -o libother.so; "
            "$CC app.c $(flags --cflags --libs edo-sim) -L. -Wl,--no-as-needed -lother; "
            "./a.out", 1))


if __name__ == "__main__":
    unittest.main()
