"""A peer on Python's ssl, with its defaults. peer.c describes the commands."""

import contextlib
import socket
import ssl
import sys
import time

PATTERN = bytes(range(251))


def pattern(size: int) -> bytes:
    return (PATTERN * (size // len(PATTERN) + 1))[:size]


def configure(serves: bool, version: str, own: str, trust: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serves else ssl.PROTOCOL_TLS_CLIENT)
    if version == "TLSv1.2":
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    if own != "-":
        context.load_cert_chain(own)
    if trust != "-":
        context.load_verify_locations(trust)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def receive(stream: ssl.SSLSocket) -> None:
    received = bytearray()
    try:
        while piece := stream.recv(1 << 16):
            received += piece
    except ssl.SSLZeroReturnError:  # how the end looks once we have sent ours
        pass
    print("received", len(received) if received == pattern(len(received)) else "other bytes")


def shut(stream: ssl.SSLSocket) -> None:
    """unwrap() would wait for the other side's close_notify. It succeeds if that is quick."""
    stream.setblocking(False)
    with contextlib.suppress(ssl.SSLWantReadError):
        stream.unwrap()
    stream.setblocking(True)


def perform(stream: ssl.SSLSocket, step: str) -> None:
    if step == "receive":
        receive(stream)
    elif step == "shut":
        shut(stream)
    elif step == "wait":
        print("waiting", flush=True)
        sys.stdin.readline()
    elif step == "greet":
        stream.recv(1)
        print("resumed" if stream.session_reused else "full", flush=True)
    elif step == "nap":
        time.sleep(0.05)
    else:
        stream.sendall(pattern(int(step)))


def main() -> None:
    session = None
    while line := sys.stdin.readline():
        port, role, version, own, trust, *steps = line.split()
        serves = role == "server"
        try:
            if own != "again":
                context, session = configure(serves, version, own, trust), None
            with socket.create_connection(("127.0.0.1", int(port))) as transport:
                with context.wrap_socket(transport, server_side=serves, session=session,
                                         server_hostname=None if serves else "a.test",
                                         suppress_ragged_eofs=False) as stream:
                    for step in steps:
                        perform(stream, step)
                        if step == "greet" and not serves:
                            session = stream.session
            print("done", flush=True)
        except OSError as error:
            print("failed:", str(error).lower().replace("_", " "), flush=True)


if __name__ == "__main__":
    main()
