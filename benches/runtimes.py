"""The runtimes that are measured: how each is built and started."""

import json
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from processes import Failure

PEERS = Path(__file__).resolve().parent / "peers"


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


def edo(build: Path) -> Runtime:
    return _from_meson(build, "bench-edo", "edo", single_threaded=False)


def edo_sim(build: Path) -> Runtime:
    return _from_meson(build, "bench-edo-sim", "edo-sim", single_threaded=True)


def tokio(build: Path) -> Runtime:
    program = _cargo_build(build, "bench-tokio")
    return Runtime(_crate_version("tokio"), (
        Variant("tokio current_thread", (program, "current_thread"), single_threaded=True),
        Variant("tokio multi_thread", (program, "multi_thread")),
    ))


def simulator(crate: str) -> Callable[[Path], Runtime]:
    def prepare(build: Path) -> Runtime:
        program = _cargo_build(build, f"bench-{crate}")
        return Runtime(_crate_version(crate), (Variant(crate, (program,), single_threaded=True),))
    return prepare


RUNTIMES: dict[str, Callable[[Path], Runtime]] = {
    "edo": edo,
    "edo-sim": edo_sim,
    "tokio": tokio,
    "turmoil": simulator("turmoil"),
    "madsim": simulator("madsim"),
}


def _from_meson(build: Path, program: str, name: str, single_threaded: bool) -> Runtime:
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
                   (Variant(name, (str(path),), single_threaded),))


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
