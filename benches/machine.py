"""Facts about the machine that the figures depend on."""

import mmap
import os
import platform
from pathlib import Path

MADV_GUARD_INSTALL = 102

CPUS = sorted(os.sched_getaffinity(0))


def has_guard_regions() -> bool:
    with mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as page:
        try:
            page.madvise(MADV_GUARD_INSTALL)
        except OSError:
            return False
    return True


def available_bytes() -> int:
    return int(_field("/proc/meminfo", "MemAvailable").removesuffix(" kB")) * 1024


def kib_held(pid: int) -> int:
    """Resident memory and page tables."""
    return sum(int(_field(f"/proc/{pid}/status", name).split()[0]) for name in ("VmRSS", "VmPTE"))


def describe() -> str:
    model = _field("/proc/cpuinfo", "model name") or "unnamed CPU"
    gib = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE / 2**30
    virtual = ", virtual machine" if "hypervisor" in _field("/proc/cpuinfo", "flags") else ""
    return (f"{len(CPUS)} × {model} ({platform.machine()}{virtual}), {gib:.0f} GiB, "
            f"Linux {platform.release().partition('-')[0]}")


def _field(path: str, name: str) -> str:
    for line in Path(path).read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""
