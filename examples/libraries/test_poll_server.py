"""The poll server as an ordinary program, which POLL_SERVER names."""

import os
import socket
import subprocess
import unittest

PROGRAM = os.environ["POLL_SERVER"]


class PollServer(unittest.TestCase):
    def test_clients_get_their_own_bytes_back_in_any_order(self) -> None:
        server = self.enterContext(
            subprocess.Popen([PROGRAM, "127.0.0.1", "0"], stdout=subprocess.PIPE))
        self.addCleanup(server.kill)
        assert server.stdout
        address = ("127.0.0.1", int(server.stdout.readline()))
        clients = [(self.enterContext(socket.create_connection(address, timeout=60)),
                    os.urandom(10000)) for _ in range(5)]
        for client, sent in reversed(clients):
            client.sendall(sent)
            client.shutdown(socket.SHUT_WR)
            with client.makefile("rb") as stream:
                self.assertEqual(stream.read(), sent)

    def test_a_bad_port_is_named(self) -> None:
        run = subprocess.run([PROGRAM, "127.0.0.1", "no-such-port"], capture_output=True,
                             check=False)
        self.assertEqual(run.returncode, 1)
        self.assertIn(b"port no-such-port", run.stderr)


if __name__ == "__main__":
    unittest.main()
