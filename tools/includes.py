"""Checks that each folder uses only those that docs/architecture.md puts below it.

usage: includes.py [ROOT [BUILD]]

It reads the includes. Given a finished build, it also reads the symbols of the libraries' objects,
since a declaration in a lower header can hide a call upwards.
"""

import json
import os
import posixpath
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

API = "include/edo/"
SIM_API = "include/edo/sim"  # the folder, and sim.h
TLS_API = "include/edo/tls.h"
# The layers of the code that both backends share. Each may include only those before it.
LAYERS = tuple(f"runtime/{name}/" for name in
               ("util", "fiber", "task", "sync", "io", "fs", "net", "buffered", "process", "debug"))
CORE = (API, "provider/", *LAYERS)
# Likewise the simulator's. Its root, which wires the subsystems together, is a layer too.
SIM_LAYERS = tuple(f"runtime/sim/{name}" for name in
                   ("core/", "fault/", "disk/", "net/", "posix/", "command/", "history/", "calls/",
                    "", "runner/"))
PUBLIC = (API, SIM_API, TLS_API)
USERS = (*PUBLIC, "examples/", "benches/", "zoo/", "findings/")

# What each part may include, besides itself and the system's headers. A file belongs to the part
# with the longest name that begins its path. Tests may include anything.
MAY_INCLUDE: dict[str, tuple[str, ...]] = {
    API: (),
    SIM_API: (API,),
    TLS_API: (API,),
    "provider/": (API,),
    "runtime/": (),
    **{layer: (API, "provider/", *LAYERS[:index]) for index, layer in enumerate(LAYERS)},
    "runtime/real/": CORE,
    **{layer: (*CORE, SIM_API, "libc-hooks/", *SIM_LAYERS[:index])
       for index, layer in enumerate(SIM_LAYERS)},
    "runtime/sim/race/": (*CORE, SIM_API, "libc-hooks/", "runtime/sim/core/"),
    "libc-hooks/": (),
    "tls/": (API, TLS_API),
    "tls/sim.c": (*PUBLIC, "tls/"),
    "tls/calls.c": (API, TLS_API, "runtime/sim/calls/"),
    "examples/": USERS,
    "benches/": (*USERS, "tests/"),  # one measures a test's workload
    "zoo/": USERS,
    "findings/": USERS,
}

# What goes into both libraries, or stands beside such code, has no variant for the simulator.
BLIND_TO_SIM = ("provider/", "runtime/")

# The folders that libedo and libedo-sim are built from.
LIBRARIES = ("provider/", "runtime/", "libc-hooks/")
# These also define libc's names, whose callers mean libc.
DEFINE_LIBC = ("libc-hooks/", "runtime/sim/race/", "runtime/sim/core/malloc.c")
# The core may call up into its backend only for what this file declares after this heading.
BACKEND_CONTRACT, LINK_TIME_HEADING = "provider/backend.h", "---- Link-time symbols ----"

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
TESTS_FOR_SIM = re.compile(r"\s*#\s*(?:if|elif)\w*\b.*\bSIM\b")


class Finding(NamedTuple):
    path: str
    line: int  # 0 for a symbol
    text: str


def part_of(path: str) -> str:
    parts = [part for part in MAY_INCLUDE if path.startswith(part)]
    return max(parts, key=len, default=path.partition("/")[0] + "/")


def resolve(root: Path, includer: str, name: str) -> Optional[str]:
    """The project's file that a name means, or None for the system's and for generated ones."""
    for start in (posixpath.dirname(includer), "include", ""):
        path = posixpath.normpath(posixpath.join(start, name))
        if (root / path).is_file():
            return path
    return None


def check_file(root: Path, path: str) -> Iterator[Finding]:
    part = part_of(path)
    for number, line in enumerate((root / path).read_text("utf-8").split("\n"), 1):
        if path.startswith(BLIND_TO_SIM) and TESTS_FOR_SIM.match(line):
            yield Finding(path, number, f"{part} may not test for SIM")
        include = INCLUDE.match(line)
        target = resolve(root, path, include[1]) if include else None
        if target and part_of(target) not in (part, *MAY_INCLUDE[part]):
            yield Finding(path, number, f"{part} may not include {target}")


def check(root: Path) -> Iterator[Finding]:
    for folder in sorted({part.partition("/")[0] for part in MAY_INCLUDE}):
        for file in sorted((root / folder).rglob("*")):
            path = file.relative_to(root).as_posix()
            if file.suffix in (".c", ".h", ".cpp", ".S") and part_of(path) in MAY_INCLUDE:
                yield from check_file(root, path)


def symbols(root: Path, build: Path) -> Iterator[tuple[str, str, bool]]:
    """For each global symbol of each object: its source, its name, and whether it is defined."""
    for entry in json.loads((build / "compile_commands.json").read_text("utf-8")):
        source = os.path.relpath(Path(entry["directory"], entry["file"]).resolve(), root.resolve())
        if source.startswith(LIBRARIES) and entry["output"].startswith(LIBRARIES):
            listing = subprocess.check_output(["nm", "-gP", entry["output"]], cwd=build, text=True)
            for name, kind, *_ in map(str.split, listing.splitlines()):
                yield source, name, kind not in "Uvw"


def check_symbols(root: Path, build: Path) -> Iterator[Finding]:
    contract = (root / BACKEND_CONTRACT).read_text("utf-8").partition(LINK_TIME_HEADING)[2]
    from_backend = re.findall(r"\b(edo__\w+)\(", contract)
    table = sorted(set(symbols(root, build)))
    definers: dict[str, list[str]] = {}
    for source, name, defined in table:
        if defined and (name.startswith("edo_") or not source.startswith(DEFINE_LIBC)):
            definers.setdefault(name, []).append(source)
    for source, name, defined in table:
        part = part_of(source)
        if defined or name not in definers or (part in CORE and name in from_backend):
            continue
        if not any(part_of(other) in (part, *MAY_INCLUDE[part]) for other in definers[name]):
            yield Finding(source, 0, f"{part} may not use {name} of {definers[name][0]}")


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    if not (root / API).is_dir():
        print(f"includes.py: {root} is not edo's tree: it has no {API}", file=sys.stderr)
        return 2
    findings = list(check(root))
    try:
        findings += check_symbols(root, Path(sys.argv[2])) if len(sys.argv) > 2 else []
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"includes.py: cannot read the build's symbols: {error}", file=sys.stderr)
        return 2
    for path, line, text in findings:
        print(f"{path}:{line}: {text}" if line else f"{path}: {text}")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
