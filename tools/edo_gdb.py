"""Commands for gdb that look into edo's tasks, in a live process or a core file.

    (gdb) source /usr/local/share/edo/edo_gdb.py
    (gdb) edo tasks
    (gdb) edo bt 7
    (gdb) edo gcore FILE
    (gdb) edo traps

They need edo's debug information. They only read: no register is set and no function is called.
"""

import os
import re
import struct
from typing import Any, Iterator, NamedTuple, Optional

import gdb  # type: ignore[import]
import gdb.unwinder  # type: ignore[import]

Value = Any  # gdb.Value

ABORTED, WAITING, PINNED = 1, 2, 8


class Context(NamedTuple):
    """What save_context in runtime/fiber/arch/ leaves at a suspended task's stack pointer."""

    registers: list[Optional[str]]  # word by word
    pc_from: str
    words: int


CONTEXTS = {
    "i386:x86-64": Context([None, "r15", "r14", "r13", "r12", "rbx", "rbp", "rip"], "rip", 8),
    "aarch64": Context([f"x{number}" for number in range(19, 31)], "x30", 22),
}

# The field that a waiter's `blocker_id` function would read, and the type that has it.
WHOM = {"a mutex held by": ("struct edo_mutex", "holder"), "the end of": ("struct edo_task", "id")}


def pointer_to(name: str, address: Value) -> Value:
    return gdb.parse_and_eval(f"({name} *){int(address)}")


def members(head: Value, kind: str, field: str) -> Iterator[Value]:
    """Walks a list, which a thread may have been changing when it was stopped."""
    pointer = pointer_to(kind, 0)
    offset = int(pointer[field].address)
    seen = {int(head.address), 0}
    link = head["next"]
    while int(link) not in seen:
        seen.add(int(link))
        yield gdb.Value(int(link) - offset).cast(pointer.type)
        link = link["next"]


def quoted(text: Value) -> str:
    name: str = text.address.cast(gdb.lookup_type("char").pointer()).string("utf-8", "replace")
    name = name.replace("\\", "\\\\").replace('"', '\\"')
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
    return f' "{escaped}"' if name else ""


class Run:
    def __init__(self, runtime: Value) -> None:
        shards = [runtime["shards"][i] for i in range(int(runtime["shard_count"]))]
        self.tasks = {int(task["id"]): task for shard in shards
                      for task in members(shard["tasks"], "struct edo_task", "member")}
        busy = [shard["thread"] for shard in shards if int(shard["thread"]["current"])]
        self.running = {int(thread["current"].dereference()): int(thread["id"]) for thread in busy}

    def thread_of(self, task: Value) -> Optional[Any]:
        """The thread that has the task's registers, if they are not saved on its stack."""
        number = self.running.get(int(task))
        if task["on_thread"] and int(task["backend"][3]) not in (0, int(task)):
            number = int(pointer_to("struct edo__job_thread", task["backend"][3])["thread"]["id"])
        if number is None:
            return None
        return next((t for t in gdb.selected_inferior().threads() if t.ptid[1] == number), None)

    def describe(self, task: Value) -> str:
        line = f"task {int(task['id'])}{quoted(task['name'])}"
        if task["in_domain"]:
            node = pointer_to("struct edo__sim_task", task["backend"][0])["node"]
            line += f" on node {node['name'].string()}"
        state = int(task["state"])
        thread = self.thread_of(task)
        dormant = int(task["phase"]) and not int(task["fiber"]["stack"])
        if lacks_stack(task):
            line += ' has no stack in this core file: write it with "edo gcore", not "gcore"'
        elif state & (WAITING | PINNED) and int(task["wait"]):
            line += f" waits for {awaited(task['wait'])}"
        elif thread:
            line += f" runs in thread {thread.num}"
        else:
            line += " is ready" if int(task["fiber"]["stack"]) or dormant else " has not started"
        notes = {"blocking job": task["job"], "dormant": dormant, "migratable": task["migratable"],
                 "aborted": state & ABORTED}
        return line + "".join(f" [{note}]" for note, holds in notes.items() if holds)


def lacks_stack(task: Value) -> bool:
    return bool(int(task["fiber"]["stack"])) and not int(task["fiber"]["stack"]["size"])


def awaited(wait: Value) -> str:
    parts = []
    for index in range(int(wait["count"])):
        step = index * gdb.lookup_type("edo_case").sizeof if index else 0
        waiter = gdb.Value(int(wait["waiter"]) + step).cast(wait["waiter"].type)
        if not int(waiter["ops"]["what"]):
            continue
        what = waiter["ops"]["what"].string()
        if what in WHOM:
            kind, field = WHOM[what]
            number = int(pointer_to(kind, waiter["object"])[field])
            what += f" task {number}" if number else " a plain thread"
        parts.append(what)
    if parts:
        return ", or ".join(parts)
    return str(wait["what"].string()) if int(wait["what"]) else "a select with every case off"


def runs() -> list[Run]:
    symbol = gdb.lookup_global_symbol("edo__runs") or gdb.lookup_static_symbol("edo__runs")
    if not symbol:
        raise gdb.GdbError("edo is not loaded, or was built without debug information.")
    slots = symbol.value()
    found = [Run(slots[i]) for i in range(slots.type.range()[1] + 1) if int(slots[i])]
    if not found:
        raise gdb.GdbError("No run is under way.")
    return found


class FrameId(NamedTuple):
    sp: Value
    pc: Value


class TaskUnwinder(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Tells gdb that the selected thread's innermost frame was called by a suspended task."""

    def __init__(self) -> None:
        super().__init__("edo")
        self.context = 0
        self.innermost: Optional[tuple[int, int]] = None

    def __call__(self, frame: Any) -> Any:
        if not self.context:
            return None
        place = int(frame.read_register("sp")), int(frame.read_register("pc"))
        self.innermost = self.innermost or place
        if place != self.innermost:
            return None
        layout = CONTEXTS[frame.architecture().name()]
        words = pointer_to("unsigned long", self.context)
        saved = {name: words[i] for i, name in enumerate(layout.registers) if name}
        saved["pc"] = saved.pop(layout.pc_from)
        saved["sp"] = gdb.Value(self.context + 8 * layout.words).cast(words.type.target())
        # gdb gives up on a caller that lies deeper in memory than its callee.
        info = frame.create_unwind_info(FrameId(words, frame.read_register("pc")))
        for name, value in saved.items():
            info.add_saved_register(name, value)
        return info

    def set_context(self, context: int) -> None:
        self.context, self.innermost = context, None
        gdb.invalidate_cached_frames()


UNWINDER = TaskUnwinder()


def without_wrappers(text: str, skipped: int = 0) -> str:
    """Leaves out the first frames, and those of the simulator's wrappers of edo's calls."""
    before, *frames = re.split(r"^(?=#\d+ )", text, flags=re.MULTILINE)
    kept = (frame for frame in frames[skipped:]
            if not re.match(r"#\d+ +(0x\w+ in )?edo__wrap_", frame))
    return before + "".join(kept)


def suspended_backtrace(task: Value, options: str) -> str:
    UNWINDER.set_context(int(task["fiber"]["sp"]))
    try:
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        thread_frames = frame.level() + 1
        text = gdb.execute(f"backtrace {options}", to_string=True)
    finally:
        UNWINDER.set_context(0)
    own = re.split(r"^#\d+ +", without_wrappers(text, thread_frames), flags=re.MULTILINE)[1:]
    return "".join(f"#{level:<2} {lines}" for level, lines in enumerate(own))


def backtrace(run: Run, task: Value, options: str) -> str:
    selected, level = gdb.selected_thread(), gdb.selected_frame().level()
    thread = run.thread_of(task)
    try:
        if thread:
            thread.switch()
            return without_wrappers(gdb.execute(f"backtrace {options}", to_string=True))
        return suspended_backtrace(task, options) if int(task["fiber"]["stack"]) else ""
    finally:
        selected.switch()
        frame = gdb.newest_frame()
        while frame.level() < level:
            frame = frame.older()
        frame.select()


class Edo(gdb.Command):  # type: ignore[misc]
    """Look into edo's tasks."""

    def __init__(self) -> None:
        super().__init__("edo", gdb.COMMAND_STACK, prefix=True)


class Tasks(gdb.Command):  # type: ignore[misc]
    """List every task and blocking job, with what it waits for.
Usage: edo tasks [TEXT]
With TEXT, list only those whose line has it."""

    def __init__(self) -> None:
        super().__init__("edo tasks", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        found = runs()
        for number, run in enumerate(found, 1):
            if len(found) > 1:
                gdb.write(f"run {number}:\n")
            for identity, task in sorted(run.tasks.items()):
                try:
                    line = run.describe(task)
                except gdb.MemoryError as error:
                    line = f"task {identity} cannot be read: {error}"
                if argument in line:
                    gdb.write(line + "\n")


class Backtrace(gdb.Command):  # type: ignore[misc]
    """Show a task's backtrace, whether it is parked or running.
Usage: edo bt ID|all [OPTION]...
The options are those of backtrace, such as -full for local variables."""

    def __init__(self) -> None:
        super().__init__("edo bt", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        which, _, options = argument.strip().partition(" ")
        if which != "all" and not which.isdecimal():
            raise gdb.GdbError('Give the id of a task, as "edo tasks" lists it, or "all".')
        chosen = [(run, task) for run in runs() for identity, task in sorted(run.tasks.items())
                  if which == "all" or identity == int(which)]
        if not chosen:
            raise gdb.GdbError(f"There is no task {which}.")
        for run, task in chosen:
            gdb.write(f"{run.describe(task)}\n{backtrace(run, task, options)}")


def stacks_in_use() -> Iterator[tuple[int, int]]:
    for run in runs():
        for task in run.tasks.values():
            stack = task["fiber"]["stack"]
            if int(stack):
                bottom = int(stack["bottom"])
                start = bottom if int(task) in run.running else int(task["fiber"]["sp"])
                yield max(start, bottom), bottom + int(stack["size"])


def add_stacks(path: str, stacks: list[tuple[int, int]]) -> None:
    """Writes them into the segments that a 64-bit core file has for them."""
    loadable = 1
    with open(path, "r+b") as core:
        table, entry_size, count = struct.unpack("<32xQ14xHH", core.read(58))
        core.seek(table)
        headers = [struct.unpack_from("<I4xQQ8xQ", core.read(entry_size)) for _ in range(count)]
        segments = sorted(((address, offset, size) for kind, offset, address, size in headers
                           if kind == loadable), reverse=True)
        index = 0
        for start, end in sorted(stacks, reverse=True):
            while segments[index][0] > start:
                index += 1
            address, offset, size = segments[index]
            if end <= address + size:
                core.seek(offset + start - address)
                core.write(gdb.selected_inferior().read_memory(start, end - start))


class Core(gdb.Command):  # type: ignore[misc]
    """Write a core file that has the tasks' stacks.
Usage: edo gcore FILE
From Linux 6.13, gcore alone gives up on the stacks at the first guard between them."""

    def __init__(self) -> None:
        super().__init__("edo gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, from_tty: bool) -> None:
        path = os.path.expanduser(argument.strip())
        if not path:
            raise gdb.GdbError("Give the name of the file to write.")
        stacks = list(stacks_in_use())
        gdb.execute(f"gcore {path}")
        add_stacks(path, stacks)


class Traps(gdb.Command):  # type: ignore[misc]
    """Hand the simulator's own SIGTRAPs on to it without stopping, as --debug does.
Usage: edo traps
Give it before running a seed that preempts between instructions."""

    def __init__(self) -> None:
        super().__init__("edo traps", gdb.COMMAND_RUNNING)

    def invoke(self, argument: str, from_tty: bool) -> None:
        gdb.execute(gdb.parse_and_eval("(char *)&edo__gdb_script").string(), to_string=True)


gdb.unwinder.register_unwinder(None, UNWINDER, replace=True)
Edo()
Tasks()
Backtrace()
Core()
Traps()
