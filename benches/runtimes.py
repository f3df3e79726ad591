"""The runtimes that are measured: how each is built and started."""

import json
import re
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from processes import Failure

PEERS = Path(__file__).resolve().parent / "peers"
OLDEST_GO = 1, 26  # as in tools/packages.sh


@dataclass(frozen=True)
class Variant:
    """One way to run a runtime. Its command takes WORKLOAD WORKERS COUNT."""

    name: str
    command: tuple[str, ...]
    single_threaded: bool = False


@dataclass(frozen=True)
class Runtime:
    """A runtime's figure for a case is that of its best variant."""

    version: str
    variants: tuple[Variant, ...]


def in_c(program: str, name: str, *environment: str,
         package: str = "", arguments: tuple[str, ...] = ()) -> Callable[[Path], Runtime]:
    def prepare(build: Path) -> Runtime:
        runtime = _from_meson(build, program, name, environment, arguments)
        version = _output("pkg-config", "--modversion", package) if package else runtime.version
        return Runtime(version, runtime.variants)
    return prepare


def go(build: Path) -> Runtime:
    program = str(build / "benches" / "bench-go")
    version = _output("go", "env", "GOVERSION").removeprefix("go")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GO:
        raise Failure(f"Go {version} is too old to be a fair peer: put "
                      f"{OLDEST_GO[0]}.{OLDEST_GO[1]} or later on the path, or install micromamba")
    _output("go", "build", "-o", program, "go/main.go")
    return Runtime(version, (Variant("Go", (program,)),))


def tokio(build: Path) -> Runtime:
    program = _cargo_build(build, "bench-tokio")
    return Runtime(_crate_version("tokio"), (
        Variant("tokio current_thread", (program, "current_thread"), single_threaded=True),
        Variant("tokio multi_thread", (program, "multi_thread")),
    ))


def in_rust(name: str, package: str = "", crate: str = "") -> Callable[[Path], Runtime]:
    def prepare(build: Path) -> Runtime:
        program = _cargo_build(build, f"bench-{package or name}")
        return Runtime(_crate_version(crate or name), (Variant(name, (program,)),))
    return prepare


RUNTIMES: dict[str, Callable[[Path], Runtime]] = {
    "edo": in_c("bench-edo", "edo", "EDO_DRIVER=uring"),
    "edo-migratable": in_c("bench-edo", "edo-migratable", "EDO_DRIVER=uring",
                           arguments=("migratable",)),
    "edo-10x": in_c("bench-edo", "edo, ten times as many", "EDO_DRIVER=uring"),
    "edo-again": in_c("bench-edo", "edo again", "EDO_DRIVER=uring"),
    "edo-full": in_c("bench-edo", "edo, not resumed", "EDO_DRIVER=uring"),
    "edo-epoll": in_c("bench-edo", "edo-epoll", "EDO_DRIVER=epoll"),
    "edo-sim": in_c("bench-edo-sim", "edo-sim"),
    "edo-sim-fewer": in_c("bench-edo-sim", "edo-sim, a tenth as many"),
    "tokio": tokio,
    "monoio": in_rust("monoio"),
    "go": go,
    "libuv": in_c("bench-libuv", "libuv", package="libuv"),
    "liburing": in_c("bench-liburing", "liburing", package="liburing"),
    "paused tokio": in_rust("paused tokio", "paused", "tokio"),
    "turmoil": in_rust("turmoil"),
    "madsim": in_rust("madsim"),
}


def _from_meson(build: Path, program: str, name: str, environment: tuple[str, ...],
                arguments: tuple[str, ...]) -> Runtime:
    path = build / "benches" / program
    if not path.is_file():
        raise Failure(f"{path} is missing: build with --buildtype=release -Dbenches=true")
    project, options, targets = (
        json.loads((build / "meson-info" / f"intro-{topic}.json").read_text())
        for topic in ("projectinfo", "buildoptions", "targets"))
    buildtype = next(option["value"] for option in options if option["name"] == "buildtype")
    sources = next(target["target_sources"] for target in targets if target["name"] == program)
    compiler = _output(*sources[0]["compiler"], "--version").splitlines()[0]
    return Runtime(f"{project['version']} ({buildtype}, {compiler})",
                   (Variant(name, ("env", *environment, str(path), *arguments)),))


def _cargo_build(build: Path, program: str) -> str:
    target = build / "benches" / "peers"
    _output("cargo", "build", "--release", "--package", program, "--target-dir", str(target))
    return str(target / "release" / program)


def _crate_version(crate: str) -> str:
    version = _output("cargo", "pkgid", crate).rpartition("@")[2]
    return f"{version} (rustc {_output('rustc', '--version').split()[1]})"


def _output(*command: str) -> str:
    result = subprocess.run(command, cwd=PEERS, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise Failure(f"exit status {result.returncode}: {shlex.join(command)}")
    return result.stdout.strip()
