"""Follows the tutorial in an empty folder, with edo installed.

| a block of | is                                                                       |
| c          | written to the last file that the paragraph before it names              |
| diff       | applied to that file                                                     |
| sh         | run; each command must succeed, but for one whose output shows a failure |
| text       | lines that those commands print, in order; "..." stands for anything     |
"""

import re
import shlex
import tempfile
import unittest
from pathlib import Path

from installed import shell
from pages import PAGES, ROOT, Block

# The tutorial's port may be taken on this machine, so the service picks one, and tells which.
AWAIT_PORT = """
until port=$(grep -oP 'listening on port \\K\\d+' {log}); do kill -0 $!; sleep 0.05; done
sed -i "s/port $port/port 7000/" {log}
"""


def file_of(block: Block) -> str:
    return shlex.quote(re.findall(r"`(\w+\.c)`", block.lead)[-1])


def edit(block: Block) -> str:
    lines = block.text.splitlines()
    old, new = (sum(not line.startswith(sign) for line in lines) for sign in "+-")
    hunk = f"@@ -2,{old} +2,{new} @@\n{block.text}"
    return f"printf %s {shlex.quote(hunk)} | patch --fuzz=0 {file_of(block)}\n"


def commands(block: Block, output: str, log: Path) -> str:
    text = block.text.replace("127.0.0.1:7000", "127.0.0.1:0").replace("/7000", "/$port").strip()
    if " failed: " in output:
        text += " && exit 1 || (($? == 1))"
    script = f"{{\n{text}\n}} >{log} 2>&1\n"
    return script + AWAIT_PORT.format(log=log) if text.endswith("&") else script


def pattern(output: str) -> str:
    """Blanks do not count, and other lines may come between."""
    lines = (".*".join(re.escape(part) for part in "".join(line.split()).split("..."))
             for line in output.splitlines())
    return "(?m)^" + r"\n(?:.*\n)*?".join(lines) + "$"


class Tutorial(unittest.TestCase):
    def test_each_step_has_the_outcome_that_it_shows(self) -> None:
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        blocks = PAGES[ROOT / "docs/tutorial.md"].blocks
        script, expected = "", {}
        for block, following in zip(blocks, blocks[1:] + blocks[:1]):
            if block.language == "c":
                script += f"printf %s {shlex.quote(block.text)} >{file_of(block)}\n"
            elif block.language == "diff":
                script += edit(block)
            elif block.language == "sh":
                self.assertEqual(following.language, "text", f"{block.name} shows no outcome")
                expected[scratch / block.name] = following.text
                script += commands(block, following.text, scratch / block.name)
            else:
                self.assertEqual(block.language, "text")

        (scratch / "empty").mkdir()
        status, output = shell(script, scratch / "empty", EDO=str(ROOT), CFLAGS="-Werror")
        printed = {log: log.read_text() for log in expected if log.exists()}
        self.assertEqual(status, 0, "".join([*printed.values(), output]))
        for log, text in expected.items():
            self.assertTrue(re.search(pattern(text), re.sub(r"[^\S\n]", "", printed[log])),
                            f"{log.name} shows\n{text}but prints\n{printed[log]}")
        self.assertIn("loses the creation", (scratch / "empty/tickets/bug.html").read_text())
