"""One failed call on Mosquitto's database, on the real kernel, without edo. It needs strace."""

import getpass
import time
from io import BufferedRWPair
from pathlib import Path

from server import running, scratch_folder

COMMAND = ["usr/sbin/mosquitto", "-c", "settings"]
SETTINGS = f"""listener 0 socket
allow_anonymous true
user {getpass.getuser()}
persistence true
autosave_on_changes true
autosave_interval 1
log_type error
log_timestamp false
"""
CONNECT, PUBLISH_RETAINED, SUBSCRIBE, PING = 0x10, 0x33, 0x82, 0xc0


def exchange(server: BufferedRWPair, kind: int, body: bytes) -> bytes:
    server.write(bytes([kind, len(body)]) + body)
    server.flush()
    return server.read(server.read(2)[1])


def boot(kind: int, body: bytes, strace: str = "") -> bytes:
    """Sends one packet to a new server. Gives the message that follows its answer, if any."""
    with running(COMMAND, strace) as server:
        exchange(server, CONNECT, b"\0\4MQTT\4\2\0\0\0\0")
        exchange(server, kind, body)
        time.sleep(0.5)  # for the save
        return exchange(server, PING, b"")


for story, fault in [
    ("With no fault", ""),
    ("With a full disk", "-P {}/mosquitto.db.new -e inject=write:error=ENOSPC"),
    ("With EIO from the rename", "-e inject=/^rename:error=EIO"),
    ("With EIO from the open", "-P mosquitto.db -e quiet=all -e inject=openat:error=EIO:when=1"),
]:
    print(f"{story}:", flush=True)
    with scratch_folder():
        Path("settings").write_text(SETTINGS)
        boot(PUBLISH_RETAINED, b"\0\4unit\0\1kelvin")
        try:
            boot(PUBLISH_RETAINED, b"\0\7reading\0\1warm", fault.format(Path.cwd()))
        except (ConnectionError, IndexError):
            print("    the server has died:", Path("trace").read_text().splitlines()[-1])
        print("    the unit is", boot(SUBSCRIBE, b"\0\1\0\4unit\0")[6:].decode() or "lost")
