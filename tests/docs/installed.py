"""The build, installed where only these tests find it."""

import atexit
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def environment() -> dict[str, str]:
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    subprocess.run(["meson", "install", "-C", os.environ["BUILD"], "--no-rebuild", "--quiet",
                    "--destdir", root], check=True)
    package, = root.rglob("edo.pc")
    for path in package.parent.iterdir():
        path.write_text(re.sub("(?m)^prefix=(?=/)", f"prefix={root}", path.read_text()))
    tool, = root.rglob("edo-node-local")
    return {**os.environ, "PKG_CONFIG_PATH": str(package.parent),
            "LD_LIBRARY_PATH": str(package.parents[1]),
            "PATH": f"{tool.parent}:{os.environ['PATH']}"}


def shell(script: str, folder: Path, **variables: str) -> tuple[int, str]:
    """Gives the status and all the output. Nothing that the script started outlives it."""
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(["bash", "-e", "-o", "pipefail", "-c", script], cwd=folder,
                              env=environment() | variables, stdin=subprocess.DEVNULL,
                              stdout=output, stderr=output, start_new_session=True) as process:
            try:
                process.wait(timeout=300)
            finally:
                try:
                    os.killpg(process.pid, signal.SIGKILL)
                except ProcessLookupError:
                    pass
        output.seek(0)
        return process.returncode, output.read()
