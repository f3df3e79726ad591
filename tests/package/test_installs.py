"""Builds and runs a user's service, outside the checkout, in every way of installing edo.

`./dev installs` runs this. BUILD is a build of edo to install.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

from user_sources import (CMAKE_LISTS, GIT_WRAP, MESON_BUILD, RACY_CXX_TEST, RACY_TEST,
                          SECURE_SERVICE, THROWING_SERVICE, VERSIONED_CALLS)

CHECKOUT = Path(__file__).resolve().parents[2]
CONDA_PLATFORM = "linux-64" if os.uname().machine == "x86_64" else "linux-aarch64"

PKG_CONFIG_BUILD = """
cc service.c main.c -o service $(pkg-config --cflags --libs edo)
cc service.c test.c -o service-test $(pkg-config --cflags --libs edo-sim)
cc secure.c -o secure $(pkg-config --cflags --libs edo-tls)
cc secure.c -o secure-sim $(pkg-config --cflags --libs edo-tls-sim)
cc service.c test.c -o service-race $(pkg-config --cflags --libs edo-sim-race)
cc secure.c -o secure-race $(pkg-config --cflags --libs edo-tls-sim edo-sim-race)
cc racy.c -o racy $(pkg-config --cflags --libs edo-sim-race)
"""


class User(unittest.TestCase):
    """Has an empty folder, and an environment in which `$EDO` is the checkout."""

    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("EDO_", "GIT_"))}
        self.env |= {"EDO": str(CHECKOUT), "HERE": str(self.home)}

    def shell(self, script: str, *arguments: str | Path, status: int = 0) -> str:
        done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script, "-", *arguments],
                              cwd=self.home, env=self.env, text=True, errors="replace",
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def write_sources(self) -> None:
        self.shell('cp "$EDO"/examples/starter/*.[ch] .')
        (self.home / "secure.c").write_text(SECURE_SERVICE)
        (self.home / "throwing.cpp").write_text(THROWING_SERVICE)
        (self.home / "racy.c").write_text(RACY_TEST)
        (self.home / "racy.cpp").write_text(RACY_CXX_TEST)

    def commit_working_tree(self) -> Path:
        """Gives a repository of the checkout's files as they are, committed or not."""
        self.shell("""
            mkdir repository
            git -C "$EDO" ls-files -z --cached --others --exclude-standard |
                tar -C "$EDO" -c --ignore-failed-read --null -T - | tar -C repository -x
            cd repository
            export GIT_CONFIG_GLOBAL=/dev/null
            git init -q && git add -A
            git -c user.name=test -c user.email=test@edo.invalid commit -qm Snapshot""")
        return self.home / "repository"

    def check_service(self, folder: Path) -> None:
        for program in "service", "service-test":  # or it would displace operator new
            self.assertNotIn("mimalloc", self.loaded_by(f"{folder}/{program}"))
        log = self.home / "service.log"
        with log.open("w") as output, subprocess.Popen(
                [folder / "service", "127.0.0.1:0"], env=self.env, stderr=output) as service:
            try:
                deadline = time.monotonic() + 60
                while not (port := re.search(r"on port (\d+)\n", log.read_text())):
                    self.assertTrue(service.poll() is None and time.monotonic() < deadline,
                                    log.read_text())
                    time.sleep(0.01)
                with socket.create_connection(("127.0.0.1", int(port[1])), 60) as client:
                    client.sendall(b"hello\n")
                    self.assertEqual(client.recv(6, socket.MSG_WAITALL), b"hello\n")
            finally:
                service.kill()
        self.assertIn("1 passed, 0 failed", self.shell(
            '"$1/service-test" --seed 1 --seeds 20 --check-determinism --strict', folder))

    def check_tls(self, folder: Path) -> None:
        output = self.shell("""
            export PEM=$(openssl req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=a \\
                -addext subjectAltName=DNS:a.test 2>/dev/null)
            "$1/secure"
            "$1/secure-sim" $(date +%s)
            "$1/secure-race" $(date +%s)""", folder)
        self.assertEqual(output.count("agreed\n"), 3, output)

    def check_races(self, folder: Path, *more: str) -> None:
        self.assertRegex(self.shell('"$1/service-race" --seed 1 --seeds 20', folder),
                         r"covered \d+ edges")
        for program in "racy", *more:
            self.shell('"$1"', folder / program)
            self.assertIn("a data race between", self.shell('"$1" a', folder / program, status=1))

    def loaded_by(self, program: str) -> str:
        return self.shell('ldd "$1"', program)

    def use_root(self, root: Path) -> None:
        """Lets pkg-config and the loader find a tree that was made for / and lies at root."""
        description, = root.rglob("edo.pc")
        configured = description.read_text().splitlines()[0].removeprefix("prefix=")
        for file in description.parent.iterdir():
            file.write_text(file.read_text().replace(configured, f"{root}{configured}", 1))
        self.env |= {"PKG_CONFIG_PATH": str(description.parent),
                     "LD_LIBRARY_PATH": str(description.parents[1]),
                     "CMAKE_PREFIX_PATH": f"{root}{configured}"}


class MesonInstall(User):
    def setUp(self) -> None:
        super().setUp()
        build = Path(os.environ["BUILD"])
        targets = json.loads(self.shell('meson introspect --targets "$BUILD"'))
        self.shell('ninja -C "$BUILD" "$@"', *(
            os.path.relpath(file, build)
            for target in targets if target["installed"] for file in target["filename"]))
        self.shell('meson install -C "$BUILD" --no-rebuild --destdir "$HERE/root"')
        self.use_root(self.home / "root")
        self.write_sources()

    def test_pkg_config_links_the_shared_libraries_by_soname_and_version(self) -> None:
        self.shell(PKG_CONFIG_BUILD)
        self.check_service(self.home)
        self.check_tls(self.home)
        self.check_races(self.home)
        for library in "libedo.so.0", "libedo-tls.so.0":
            self.assertIn(f"{library} => {self.home}", self.loaded_by("secure"))
        for call in "edo_run", "edo_tls_connect":
            self.assertIn(f" U {call}@EDO_0.1\n", self.shell("nm -D secure"))

    def test_pkg_config_links_the_archives(self) -> None:
        del self.env["LD_LIBRARY_PATH"]
        static = r"""static() { pkg-config --static "$@" | sed -E 's/-l(edo\S*)/-l:lib\1.a/g'; }"""
        self.shell(static + PKG_CONFIG_BUILD.replace("pkg-config", "static"))
        self.check_service(self.home)
        self.check_tls(self.home)
        self.check_races(self.home)
        self.assertNotIn("libedo", self.loaded_by("secure"))

    def test_meson_finds_the_race_check_and_ccache_keeps_its_flags(self) -> None:
        (self.home / "meson.build").write_text(MESON_BUILD)
        self.env |= {"CCACHE_DIR": str(self.home / "cache")}
        for compiler in "gcc", "clang":
            self.shell(f'CC="ccache {compiler}" meson setup {compiler} && '
                       f"ninja -C {compiler} service-race racy")
            self.check_races(self.home / compiler)

    def test_cmake_finds_the_package(self) -> None:
        del self.env["PKG_CONFIG_PATH"], self.env["LD_LIBRARY_PATH"]
        (self.home / "CMakeLists.txt").write_text(CMAKE_LISTS)
        self.shell("cmake -G Ninja -B build && cmake --build build")
        self.check_service(self.home / "build")
        self.check_tls(self.home / "build")
        self.check_races(self.home / "build", "racy-cxx")
        self.assertEqual(self.shell("build/throwing; build/throwing-sim").count("each its own"), 2)
        self.assertRegex(self.shell("LD_DEBUG=bindings build/throwing-sim 2>&1"),
                         r"throwing-sim .* to \S*libstdc\+\+.*`_Znwm'")
        self.assertNotIn("libstdc++", self.loaded_by("build/service-test"))


class FromSource(User):
    def fetch(self, packages: str) -> Path:
        self.assertTrue(shutil.which("micromamba"), f"micromamba has to fetch {packages}")
        self.shell("micromamba create -qy -p ./current --override-channels -c conda-forge "
                   + packages)
        return self.home / "current"

    def test_the_newest_gcc_without_libbacktrace_on_an_old_glibc(self) -> None:
        """2.34 is conda-forge's last before 2.36, where dlsym changed its choice of versions."""
        current = self.fetch(f"gcc gxx liburing mimalloc openssl sysroot_{CONDA_PLATFORM}=2.34")
        old, = current.glob("*/sysroot/lib64")
        loader, = old.glob("ld-linux*")
        link = f"-L{current}/lib -Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={old}"
        self.env |= {"PATH": f"{current}/bin:{self.env['PATH']}", "CC": "gcc", "CXX": "g++",
                     "PKG_CONFIG_PATH": f"{current}/lib/pkgconfig",
                     "CPPFLAGS": f"-isystem{current}/include", "LDFLAGS": link}
        self.assertRegex(self.shell('meson setup edo "$EDO" -Dwerror=true -Dtls=enabled '
                                    "-Dexamples=false --libdir=lib"), r"libbacktrace\): NO")
        self.shell('meson install -C edo --destdir "$HERE/root"')
        self.use_root(self.home / "root")
        self.env["PKG_CONFIG_PATH"] += f":{current}/lib/pkgconfig"
        self.env["CMAKE_PREFIX_PATH"] += f":{current}"
        self.write_sources()
        (self.home / "CMakeLists.txt").write_text(CMAKE_LISTS)
        (self.home / "versions.c").write_text(VERSIONED_CALLS)
        self.shell("cmake -G Ninja -B build && cmake --build build")
        self.check_service(self.home / "build")
        self.check_tls(self.home / "build")
        self.check_races(self.home / "build", "racy-cxx")
        output = self.shell(
            "gcc -g versions.c $LDFLAGS $(pkg-config --cflags --libs edo-sim); ./a.out")
        self.assertIn("glibc 2.34\n", output)
        offset = re.findall(r"an unnamed function \(./a.out\+(0x\w+)\)", output)[0]
        self.assertIn("crash_here", self.shell(f"addr2line -f -e a.out {offset}"))

    def test_a_subproject_from_git_on_the_current_liburing_and_mimalloc(self) -> None:
        current = self.fetch("--no-deps liburing mimalloc")
        self.env |= {"PKG_CONFIG_PATH": f"{current}/lib/pkgconfig",
                     "CPPFLAGS": f"-I{current}/include", "LDFLAGS": f"-L{current}/lib",
                     "LD_LIBRARY_PATH": f"{current}/lib"}
        self.write_sources()
        (self.home / "meson.build").write_text(MESON_BUILD)
        (self.home / "subprojects").mkdir()
        (self.home / "subprojects/edo.wrap").write_text(
            GIT_WRAP.format(url=self.commit_working_tree().as_uri()))
        self.shell("meson setup build --buildtype plain --force-fallback-for edo && ninja -C build")
        self.check_service(self.home / "build")
        self.check_tls(self.home / "build")
        self.check_races(self.home / "build")
        loaded, headers = self.loaded_by("build/secure"), self.shell("ninja -C build -t deps")
        self.assertNotIn("libedo", loaded)
        loaded += self.shell("LD_DEBUG=libs build/service-test --list")
        for name in "liburing", "mimalloc":
            self.assertRegex(loaded, f"(=>|init:) {current}/lib/(lib)?{name}")
            self.assertIn(f"current/include/{name}.h", headers)

    def test_debian_packages_from_the_tarball(self) -> None:
        self.env |= {"DEB_BUILD_OPTIONS": "noopt noautodbgsym", "DEB_CFLAGS_STRIP": "-g"}
        made = self.commit_working_tree() / "build/package"
        self.shell("repository/dev package")
        tarball, = made.glob("edo-*.tar.gz")
        version = tarball.name.removeprefix("edo-").removesuffix(".tar.gz")
        self.assertEqual(sorted(deb.name.split("_")[:2] for deb in made.glob("*.deb")),
                         [[name, version] for name in ("libedo-dev", "libedo-tls0", "libedo0")])
        self.assertRegex(self.shell('dpkg-deb --field "$1"/libedo0_*.deb Depends', made),
                         r"libmimalloc\d.*liburing")
        self.shell('for deb in "$1"/*.deb; do dpkg-deb --extract "$deb" root; done', made)
        self.shell("ls root/usr/share/man/man3/edo_run.3* root/usr/share/doc/edo/html/index.html")
        self.use_root(self.home / "root")
        self.write_sources()
        self.shell(PKG_CONFIG_BUILD)
        self.check_service(self.home)
        self.check_tls(self.home)
        self.check_races(self.home)


class NewProject(User):
    def test_its_workflow_passes_on_a_fresh_clone(self) -> None:
        name = "it's $HOME & `é`"
        self.shell('"$EDO/dev" new first && cd first && git init -q && git add -A && '
                   'git checkout-index -a --prefix "../$1/"', name)
        workflow = (self.home / name / ".github/workflows/ci.yml").read_text()
        install, *steps = map(textwrap.dedent, re.findall(r"run: \|?(.*(?:\n {10}.*)*)", workflow))
        self.assertEqual(len(steps), 2)
        self.shell("dpkg-query --show " + install.split("--no-install-recommends")[1])
        script = "\n".join(steps).replace(
            "setup build", "setup build --buildtype plain --force-fallback-for edo")
        self.assertRegex(self.shell(f'cd "$1"\n{script}', name), r"Ok: +1\b")
        self.check_service(self.home / name / "build")

    def test_a_folders_name_becomes_a_plain_one(self) -> None:
        self.shell("mkdir -p empty/.git")
        for folder, name in [("a/b/my-app/", "my-app"), ("./-x y", "x-y"), ("é", "service"),
                             ("it's $(a) & b", "it-s-a-b"), ("empty/.", "empty")]:
            self.shell('"$EDO/dev" new "$1"', folder)
            self.assertIn(f"project('{name}',", (self.home / folder / "meson.build").read_text())

    def test_a_refusal_writes_nothing(self) -> None:
        self.shell("mkdir full; echo mine >full/.notes; touch file; ln -s nowhere link")
        before = self.shell("ls -lAR --full-time")
        for folder in "full", "file", "link", ".", "new/../full":
            self.assertIn("not an empty", self.shell('"$EDO/dev" new "$1"', folder, status=1))
        for folder in "a|b", "a\\b", "a\nb":
            self.assertIn("cannot build", self.shell('"$EDO/dev" new "$1"', folder, status=1))
        for arguments in "", "''", "--help", "a b":
            self.assertIn("usage", self.shell(f'"$EDO/dev" new {arguments}', status=2))
        self.assertEqual(self.shell("ls -lAR --full-time"), before)


class AbiCheck(User):
    """Records a small library on edo's headers, changes it, and compares."""

    def check_against(self, change: str, status: int) -> str:
        self.shell("""
            cp -R "$EDO/include" .
            cat >call.c <<'END'
#include <edo/edo.h>
#include "private.h"
int edo_run(edo_fn root, void *arg, const edo_options *options) { return 0; }
uint64_t edo_task_id(const edo_task *task) { return task->id; }
END
            echo 'struct edo_task { uint64_t id; };' >private.h
            echo 'int edo_yield(void) { return 0; }' >more.c
            build() {
                gcc -g -shared -fPIC -DEDO__EITHER_BACKEND -I"$PWD/include" *.c -o lib.so \\
                    -Wl,--version-script="$EDO/packaging/symbols.map"
            }
            build && "$EDO/tools/abi.sh" record lib.so baseline
            eval "$1" && build""", change)
        return self.shell('"$EDO/tools/abi.sh" check lib.so baseline', status=status)

    def test_a_new_call_passes(self) -> None:
        self.check_against("echo 'int edo_new(void) { return 0; }' >>more.c", 0)

    def test_a_change_inside_a_handle_passes(self) -> None:
        self.check_against("sed -i 's/{/{ int first;/' private.h", 0)

    def test_a_removed_call_fails(self) -> None:
        self.assertIn("edo_yield", self.check_against("rm more.c", 1))

    def test_a_changed_signature_fails(self) -> None:
        self.assertIn("edo_yield", self.check_against("sed -i 's/void/long n/' more.c", 1))

    def test_a_changed_public_struct_fails(self) -> None:
        self.assertIn("edo_options", self.check_against(
            "sed -i 's/unsigned workers;/int first; &/' include/edo/run.h", 1))


if __name__ == "__main__":
    unittest.main()
