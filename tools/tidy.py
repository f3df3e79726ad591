"""Runs clang's warnings and clang-tidy over the files named after a build directory of clang's.

clang-tidy alone would check a file anew for every program that lists it. Here it sees each file
once, or once for each backend if the file tells them apart. Every other way in which the file is
compiled gets the compiler's warnings only.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# A program's own directory for generated headers, and the names of its outputs.
INCIDENTAL = re.compile(r" -I\S+\.p(?= )| -MD .*")
FOR_ONE_CPU = re.compile(r"cpu_(aarch64|x86_64)\.c")
RACE_FLAG = "-Wp,-fsanitize=thread"
ASKS_FOR_BACKEND = re.compile(r"^\s*#\s*(el)?if.*\bSIM\b", re.MULTILINE)


def run(command: list[str], directory: Path) -> bool:
    done = subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, errors="replace", check=False)
    print(re.sub(r"(?m)^.* generated\.\n", "", done.stdout), end="", flush=True)
    return done.returncode == 0


def ways_to_compile(build: Path) -> dict[Path, list[list[str]]]:
    """Each file's distinct commands, without its name and its outputs."""
    ways: dict[Path, list[list[str]]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = shlex.split(INCIDENTAL.sub("", entry["command"]))
        known = ways.setdefault((build / entry["file"]).resolve(), [])
        if all(set(command) != set(way) for way in known):
            known.append(command)
    # A copy for `./dev race` has nothing new to warn of.
    return {file: [way for way in known if "-DSIM" not in way or RACE_FLAG not in way] or known
            for file, known in ways.items()}


def commands_for(file: Path, ways: list[list[str]], build: Path) -> list[list[str]]:
    tidy = ["clang-tidy", "--quiet", str(file)]
    if not ways:  # it borrows the flags of a neighbour
        if match := FOR_ONE_CPU.fullmatch(file.name):
            target = f"{match[1]}-linux-gnu"
            # Not every flag of the neighbour's means something for the other processor.
            flags = [f"--target={target}", f"-isystem/usr/{target}/include", "-Qunused-arguments"]
            tidy += [f"--extra-arg={flag}" for flag in flags]
        return [[*tidy, "-p", str(build)]]
    differs = bool(ASKS_FOR_BACKEND.search(file.read_text()))
    # The last way wins, and a library's file is to be seen as the library compiles it.
    ways = sorted(ways, key=lambda way: "-DEDO__LIBC_SYSCALL" not in way)
    tidied = {differs and "-DSIM" in way: way for way in ways}.values()
    return [[*tidy, "--", *way[1:]] if way in tidied else [*way, "-fsyntax-only", str(file)]
            for way in ways]


def main() -> int:
    build, *files = (Path(name).resolve() for name in sys.argv[1:])
    ways = ways_to_compile(build)
    commands = [command for file in files
                for command in commands_for(file, ways.get(file, []), build)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda command: run(command, build), commands))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
