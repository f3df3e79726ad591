"""What sweeps of Debian 12's packages find, and where they must find nothing."""

from typing import NamedTuple


class Finding(NamedTuple):
    name: str
    description: str
    program: str  # in findings/ of the build directory
    test: str
    reason: str  # a pattern that the failure's cause and details must match
    most_events: int  # faults and switches in its shrunk story
    story: str = ""  # a pattern that this story must match


class Control(NamedTuple):
    name: str
    description: str
    program: str
    test: str
    seeds: int


FINDINGS = [
    Finding("sqlite-wal-reset", "SQLite loses commits to a checkpoint", "sqlite", "wal",
            "the database is intact", 1, r"# stall .*libsqlite3\.so.*\+0x"),
    Finding("leveldb-lost-write", "LevelDB loses synced writes if names are reordered", "leveldb",
            "crashes", "no acknowledged write is lost", 2, "fault power-cut"),
    Finding("raft-divergence", "libraft's state machines diverge after power cuts", "raft",
            "power-cuts-ordered", "apply the same entries", 6, "fault power-cut"),
    Finding("raft-truncation", "libraft cannot start after a kill during a truncation", "raft",
            "kills", "a server starts again", 2, "fault kill"),
    Finding("raft-full-disk", "libraft's state machines diverge after one ENOSPC", "raft",
            "full-disks", "apply the same entries", 1, "fault disk-full"),
]

CONTROLS = [
    Control("sqlite-fixed", "SQLite 3.51.3 or later", "sqlite-fixed", "wal", 500),
    Control("leveldb-ordered", "LevelDB if names keep their order, as on ext4", "leveldb",
            "ordered", 300),
    Control("lmdb", "LMDB under kills and power cuts", "lmdb", "crashes", 300),
]
