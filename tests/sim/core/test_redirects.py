"""Checks that each public call either has a wrapper in the simulator or is known to need none.

usage: test_redirects.py ARCHIVE...
"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[3] / "include"
ARCHIVES = sys.argv[1:]

# A call needs a wrapper if it waits, if another task can notice it, if it uses a counted handle or
# the program's memory while others may, or if it reaches the program's code with edo's state half
# changed.
NEED_NONE = {
    "work on values": """
        address_compare address_format address_from_sockaddr address_parse address_port
        address_set_port address_to_sockaddr crc32c on_instant on_never""",
    "concern only the caller": """
        after client_keep deadline local_get local_set now random_bool random_bytes random_f64
        random_range random_u64 scope_deadline scope_end scope_shield wall_clock worker_index""",
    "read what never changes": """
        buffer_data buffer_size driver_describe sender_chan stream_codec task_id task_name
        worker_count""",
    "must not change the run": """
        check_failed check_set_handler dump log runtime_dump runtime_stack_mark runtime_stats
        task_stack_mark""",
    "begin a run, or outlast it": "providers_wrap run runtime_get runtime_ref runtime_unref",
    "need a child process, which fails the run": """
        child_pid child_ref child_signal child_spawn child_unref child_wait on_child_exit""",
}
# The test's own controls. Those of them that wait or spawn have a wrapper all the same.
SCAFFOLDING = re.compile(r"sim_|history_|step_")


def public_calls() -> set[str]:
    text = "".join(path.read_text() for path in INCLUDE.rglob("*.h"))
    return set(re.findall(r"EDO_API[^;#]*?\bedo_(\w+)\(", re.sub(r"(?s)/\*.*?\*/", "", text)))


class Redirects(unittest.TestCase):
    calls = public_calls()
    redirected = set(re.findall(r"(?<!define )EDO__TO\((\w+)\)",
                                (INCLUDE / "edo/redirects.inc").read_text()))
    need_none = set(" ".join(NEED_NONE.values()).split())

    def test_each_call_is_redirected_or_needs_no_wrapper(self) -> None:
        rest = {name for name in self.calls - self.redirected if not SCAFFOLDING.match(name)}
        self.assertEqual(rest, self.need_none)

    def test_exactly_the_redirected_calls_have_wrappers(self) -> None:
        symbols = subprocess.check_output(["nm", "--extern-only", *ARCHIVES], text=True)
        wrapped = set(re.findall(r" T edo__wrap_(\w+)", symbols)) & self.calls
        available = set(re.findall(r" T edo_(\w+)", symbols))  # TLS may not be built
        self.assertIn("chan_send", wrapped)
        self.assertEqual(wrapped, self.redirected & available)
        self.assertEqual(self.redirected - self.calls, set())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
