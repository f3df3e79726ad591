"""What sweeps of Debian 12's packages find, and where they must find nothing."""

from typing import NamedTuple


class Finding(NamedTuple):
    name: str
    description: str
    program: str  # in findings/ of the build directory
    test: str
    reason: str  # a pattern that the failure's report must match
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
            "power-cuts-ordered", "apply the same entries", 5, "fault power-cut"),
    Finding("raft-truncation", "libraft cannot start after a kill during a truncation", "raft",
            "kills", "a server starts again", 3, "fault kill"),
    Finding("raft-full-disk", "libraft's state machines diverge after one ENOSPC", "raft",
            "full-disks", "apply the same entries", 2, "fault disk-full"),
    Finding("beanstalkd-lost-job", "beanstalkd loses a job if it is killed while it compacts",
            "beanstalkd", "kills", "an acknowledged job is there", 4, "fault kill"),
    Finding("beanstalkd-zeroed-job", "beanstalkd zeroes a job if it is killed while it compacts",
            "beanstalkd", "kills", "a job keeps its body", 4, "fault kill"),
    Finding("redis-starts-empty", "Redis starts empty after one failed stat", "redis",
            "disk-errors", "an acknowledged key is there", 6,
            r"fault disk-error .*on=open path=appendonlydir(/appendonly\.aof\.manifest)?\s"),
    Finding("mosquitto-lost-database", "Mosquitto drops its database after one failed call",
            "mosquitto", "disk-errors", "a saved message is there", 6,
            r"fault (disk-error|disk-full|failed-sync) .*path=mosquitto\.db"),
    Finding("mosquitto-double-close", "Mosquitto closes a file twice after a failed rename",
            "mosquitto", "disk-errors", "SIGABRT.*fclose", 6, "on=rename"),
    Finding("tokyocabinet-undone-commit", "Tokyo Cabinet undoes a commit after a power cut",
            "tokyocabinet", "ordered", "no acknowledged write is lost", 3, "fault power-cut"),
    Finding("berkeleydb-unsynced-log", "Berkeley DB recovers from a log that it has not synced",
            "berkeleydb", "ordered", r"the store opens.*has LSN \d\d?/\d+, past end of log", 6,
            r"(?s)fault kill.*fault power-cut"),
]

CONTROLS = [
    Control("sqlite-fixed", "SQLite 3.51.3 or later", "sqlite-fixed", "wal", 500),
    Control("leveldb-ordered", "LevelDB if names keep their order, as on ext4", "leveldb",
            "ordered", 300),
    Control("memcached", "memcached under network faults and stalls", "memcached", "linearizable",
            200),
    Control("mosquitto-restarts", "Mosquitto with a sound disk", "mosquitto", "restarts", 50),
    Control("lmdb", "LMDB under kills and power cuts", "lmdb", "crashes", 300),
]
