"""Compares three verdicts on generated programs: the construction's, edo-sim-race's and TSan's.

edo-sim-race, with gcc and with clang, must agree with the construction in every seed. TSan runs on
the real backend. Where it disagrees, it is run again with a hint that removes one of its known
limits, and the difference counts as explained only if that makes it agree.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

from kinds import Hint
from model import Program, generate
from source import MARK, source

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COMPILERS = ("gcc", "clang")
TIMEOUT = 120
# For each try at making TSan see a race: how many ms an actor stays out of edo after its mistake.
LINGERS = (2, 10, 40, 10, 10, 10, 10, 10)
SHARED = "actors shared a thread in every run"
FALSE_ALARMS = {
    Hint.FENCES: "it takes no order from fences",
    Hint.KERNEL: "it sees no order in what crosses a stream of edo's",
}
# Hint.EDO states the order that edo promises. So it must not excuse a false alarm, which may show
# that edo breaks that promise.
MISSES = {
    Hint.SEQUENCES: "it lets a release sequence go on past another thread's store",
    Hint.RETURNS: "it does not take a return for the end of a stack variable",
    Hint.CELLS: "it keeps only four accesses for eight bytes",
    Hint.EDO: "it takes order from edo's own locks and queues",
}


class Disagreement(Exception):
    pass


@dataclass
class Answer:
    """What TSan said in some runs of a program."""
    finds_race: bool = False
    false_alarm: bool = False
    kept_apart: int = 0  # runs in which no two actors shared a thread
    command: str = ""  # of the last run


def run(command: list[str | Path], **env: str) -> subprocess.CompletedProcess[str]:
    clean = {name: value for name, value in os.environ.items()
             if name not in ("EDO_SEED", "EDO_TRACE")}
    try:
        return subprocess.run(command, env=clean | env, capture_output=True, text=True,
                              check=False, timeout=TIMEOUT, errors="replace")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"no end after {TIMEOUT} s")


def lines_in(text: str) -> list[int]:
    return [int(line) for line in re.findall(r"programs\.c:(\d+)", text)]


def build(name: str, out: Path, sim: Path, tsan: Path) -> None:
    common: list[str | Path] = ["-O1", "-g", "-w", "-D_GNU_SOURCE", f"-I{ROOT}",
                                f"-I{ROOT}/include"]
    sources: list[str | Path] = [out / "programs.c", HERE / "program.c", "-o", out / name]
    if name == "tsan":
        subprocess.run(["clang", *common, "-c", HERE / "real.c", "-o", out / "real.o"], check=True)
        subprocess.run(["clang", *common, "-fsanitize=thread", *sources, out / "real.o",
                        tsan / "runtime/real/libedo.a", "-luring", "-lbacktrace"], check=True)
        return
    flags = subprocess.check_output(["pkg-config", f"--with-path={sim}/meson-uninstalled",
                                     "--cflags", "--libs", "edo-sim-race"], text=True).split()
    subprocess.run([name, *common, f"-I{sim}/include", *sources, HERE / "sim.c",
                    f"-L{sim}/runtime/sim", f"-L{sim}/runtime/sim/race", *flags], check=True)


@dataclass
class Judge:
    out: Path
    seeds: int
    marked: set[int]  # the lines of programs.c with an access that may race

    def names_suspects(self, program: Program, lines: list[int]) -> bool:
        """A return has no line of its own."""
        needed = 1 if program.hints() & Hint.RETURNS else 2
        return sum(line in self.marked for line in lines) >= needed

    def check_simulator(self, compiler: str, number: int, program: Program) -> list[str]:
        command: list[str | Path] = [self.out / compiler, str(number), str(self.seeds)]
        result = run(command)
        lines = lines_in(result.stderr.partition("\n")[0])
        if (result.stdout != (f"{self.seeds} 1\n" if program.mistake else "0 0\n")
                or program.mistake and not self.names_suspects(program, lines)):
            raise Disagreement(f"edo-sim-race disagrees: {' '.join(map(str, command))}\n"
                               + result.stderr)
        return [f"edo-sim-race agrees, with {compiler}"]

    def lines_of(self, report: str) -> list[int]:
        """One run of addr2line is much cheaper than TSan's own symbolizer."""
        accesses = "".join(report.split("\n\n")[:2])
        offsets = re.findall(r"\(tsan\+(0x[0-9a-f]+)\)", accesses)
        return lines_in(run(["addr2line", "-i", "-e", self.out / "tsan", "0", *offsets]).stdout)

    def ask_tsan(self, number: int, program: Program, hints: Hint) -> Answer:
        answer = Answer()
        for linger in LINGERS:
            command: list[str | Path] = [self.out / "tsan", str(number), f"{hints:d}", str(linger)]
            result = run(command, TSAN_OPTIONS="symbolize=0 exitcode=0 atexit_sleep_ms=0")
            answer.command = " ".join(map(str, command))
            if result.returncode != 0:
                raise Disagreement(f"it fails on the real backend: {answer.command}\n"
                                   + result.stderr)
            for report in result.stderr.split("WARNING: ThreadSanitizer")[1:]:
                if program.mistake and self.names_suspects(program, self.lines_of(report)):
                    answer.finds_race = True
                else:
                    answer.false_alarm = True
            answer.kept_apart += "shared" not in result.stdout
            # With Hint.EDO an actor's two fibers share a stack, which TSan takes for races.
            if (answer.finds_race or answer.false_alarm and not hints & Hint.EDO
                    or answer.kept_apart == (3 if program.mistake else 2)):
                break
        return answer

    def explain(self, number: int, program: Program, given: Hint, causes: dict[Hint, str],
                agrees: Callable[[Answer], bool]) -> tuple[Hint, Answer] | None:
        """The fewest further hints with which TSan agrees."""
        possible = [hint for hint in causes if hint & program.hints()]
        for count in range(1, len(possible) + 1):
            for chosen in combinations(possible, count):
                answer = self.ask_tsan(number, program, given | sum(chosen))
                if agrees(answer):
                    return Hint(sum(chosen)), answer
        return None

    def check_tsan(self, number: int, program: Program) -> list[str]:
        hints, answer = Hint.NONE, self.ask_tsan(number, program, Hint.NONE)
        rows = []
        differences: list[tuple[str, dict[Hint, str], Callable[[Answer], bool]]] = [
            ("a false alarm", FALSE_ALARMS, lambda answer: not answer.false_alarm),
            ("a miss", MISSES, lambda answer: answer.finds_race or not program.mistake)]
        for what, causes, agrees in differences:
            if agrees(answer):
                continue
            found = self.explain(number, program, hints, causes, agrees)
            if not found:
                raise Disagreement(f"nothing explains {what} of TSan's: {answer.command}")
            if found[0] & Hint.EDO and not answer.kept_apart:
                causes = causes | {Hint.EDO: SHARED}
            hints, answer = found
            rows += [f"TSan has {what}: {causes[hint]}" for hint in causes if hint & hints]
        return rows or ["TSan agrees"]

    def check(self, number: int, program: Program) -> tuple[list[str], list[Disagreement]]:
        """Gives the rows of the summary that the program counts in, and what is wrong."""
        rows, wrong = [], []
        checks: list[Callable[[int, Program], list[str]]] = [
            *(partial(self.check_simulator, name) for name in COMPILERS), self.check_tsan]
        for check in checks:
            try:
                rows += check(number, program)
            except Disagreement as disagreement:
                wrong.append(disagreement)
        return rows, wrong


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev verdicts", description=__doc__)
    parser.add_argument("--programs", type=int, default=200, help="how many; half of them race")
    parser.add_argument("--seed", type=int, default=0, help="of the generator")
    parser.add_argument("--seeds", type=int, default=8, help="of the simulator, for each program")
    parser.add_argument("--only", type=int, nargs="+", metavar="NUMBER", help="just these programs")
    for name in "sim-build", "tsan-build", "out":
        parser.add_argument("--" + name, type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.programs < 1 or args.seeds < 1 or min(args.only or [0]) < 0:
        parser.error("counts start at 1, and programs' numbers at 0")

    programs = {n: generate(args.seed, n) for n in args.only or range(args.programs)}
    text = source(programs)
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "programs.c").write_text(text)
    judge = Judge(args.out, args.seeds,
                  {n for n, line in enumerate(text.splitlines(), 1) if line.endswith(MARK)})

    counts: Counter[tuple[str, bool]] = Counter()
    failures = 0
    # Runs under TSan mostly sleep.
    with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda name: build(name, args.out, args.sim_build, args.tsan_build),
                      (*COMPILERS, "tsan")))
        results = pool.map(judge.check, programs, programs.values())
        for (number, program), (rows, wrong) in zip(programs.items(), results):
            counts.update((row, bool(program.mistake)) for row in rows)
            failures += bool(wrong)
            for why in wrong:
                print(f"program {number} ({program.mistake or 'no race'}): {why}", flush=True)

    print("  racy  sound")
    for row in sorted({row for row, _ in counts}, key=str.lower):
        print(f"{counts[row, True]:6} {counts[row, False]:6}  {row}")
    print(f"{failures} of {len(programs)} programs failed; their source is {args.out}/programs.c")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
