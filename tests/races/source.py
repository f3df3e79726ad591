"""Writes programs as one file of C. Each line with an access that may race ends in MARK."""

import re

from kinds import CALLBACKS, Hint, Kind
from model import Access, Link, Program, Spawn

MARK = "/* races */"


def half(kind: Kind, name: str, code: str) -> str:
    if kind.pattern and not kind.sound:
        leave, enter = ("leave_edo(self);", "enter_edo(self);") if kind.calls_edo else ("", "")
        code = re.sub(r"RACES\((.*?)\);", rf"{{ {leave}\n    \1; {MARK}\n    {enter} }}", code)
        code += " linger();"
    return (f"static void {name}_{kind.name}(struct actor *self, struct link *l, "
            f"struct actor *peer) {{\n    {code}\n}}\n")


def kind_source(kind: Kind) -> str:
    hints = kind.hints & Hint.KERNEL | (Hint.EDO if kind.calls_edo else Hint.NONE)
    name, orders = kind.name, kind.sound and not kind.pattern
    return (f"static void set_up_{name}(struct link *l, int parties) {{\n    {kind.set_up}\n}}\n"
            + half(kind, "give", kind.give) + half(kind, "take", kind.take)
            + f"static const struct kind kind_{name} = "
            f"{{set_up_{name}, give_{name}, take_{name}, {orders:d}, {hints:d}}};\n")


def actor_source(program: Program, prefix: str, actor: int) -> str:
    suspects, links = program.suspects(), program.links
    lines = ["struct record copy;"]
    for step in program.steps:
        if actor not in step.actors:
            continue
        if isinstance(step, Access):
            place = program.places[step.target]
            if step.role == "make" and place == "stack":
                lines.append(f"struct record local{step.target};")
            at = f"(&globals[{step.target}])" if place == "global" else f"pointers[{step.target}]"
            code = step.code.replace("@", at) + " use(0);"
            if step in suspects:
                code += " " + MARK
            elif step.role == "use" and suspects:
                code = f"if (!hint_skips()) {{ {code} }}"
            lines.append(code)
            if step in suspects and program.mistake.startswith("an"):
                lines.append("linger();")
        elif isinstance(step, Link):
            gives = actor == step.actors[0]
            lines.append(f"{'give' if gives else 'take'}(self, {links.index(step)}, "
                         f"{step.actors[gives]}); /* {step.kind.name} */")
            if gives and not step.kind.sound and not step.kind.pattern:
                lines.append("linger();")
        elif isinstance(step, Spawn):
            parent, child = step.actors
            if actor == parent:
                lines.append(f"spawn(self, {child}, {prefix}_actor{child}, {program.sorts[child]}, "
                             f"{program.joinings[child]});")
        elif actor == step.actors[1]:
            lines.append(f"join(self, {step.actors[0]}, {program.joinings[step.actors[0]]});")
    body = "".join(f"    {line}\n" for line in lines)
    return f"static void {prefix}_actor{actor}(struct actor *self) {{\n{body}}}\n"


def source(programs: dict[int, Program]) -> str:
    kinds = {link.kind.name: link.kind for program in programs.values() for link in program.links}
    parts = ['#include "tests/races/program.h"', CALLBACKS, *map(kind_source, kinds.values())]
    table = []
    for number, program in programs.items():
        prefix = f"program{number}"
        links = "".join(f"{{&kind_{link.kind.name}, {len(link.actors)}}}, "
                        for link in program.links)
        parts.append(f"/* ---- Program {number}: {program.mistake or 'no race'} ---- */\n")
        parts += [actor_source(program, prefix, actor)
                  for actor in reversed(range(len(program.sorts)))]
        parts.append(f"static const struct program_link {prefix}_links[] = {{{links}{{0}}}};\n")
        table.append(f"    [{number}] = {{{prefix}_actor0, {prefix}_links, {len(program.links)}}},")
    return "\n".join([*parts, "const struct program programs[] = {", *table, "};\n"])
