"""Tests the HTTPS server with curl and openssl s_client. HTTPS names the program."""

import os
import subprocess
import tempfile
import unittest

PATIENCE_SECONDS = 60


class Https(unittest.TestCase):
    directory: str
    server: "subprocess.Popen[str]"
    port: int

    @classmethod
    def run_tool(cls, *command: str, text: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run(command, cwd=cls.directory, input=text, capture_output=True,
                              text=True, timeout=PATIENCE_SECONDS, check=False)

    @classmethod
    def next_line(cls) -> str:
        assert cls.server.stdout
        return cls.server.stdout.readline().rstrip()

    @classmethod
    def setUpClass(cls) -> None:
        cls.directory = cls.enterClassContext(tempfile.TemporaryDirectory())
        for name, valid_for in ("first", "IP:127.0.0.1"), ("second", "DNS:second.test"):
            cls.run_tool("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                         "ec_paramgen_curve:P-256", "-noenc", "-subj", f"/CN={name}", "-addext",
                         f"subjectAltName={valid_for}", "-out", f"{name}.pem", "-keyout",
                         f"{name}.key").check_returncode()
        cls.server = cls.enterClassContext(subprocess.Popen(
            [os.environ["HTTPS"], "127.0.0.1:0", "first.pem", "first.key", "second.pem",
             "second.key"], cwd=cls.directory, stdout=subprocess.PIPE, text=True))
        cls.addClassCleanup(cls.server.kill)
        cls.port = int(cls.next_line().split()[-1])

    def curl(self, *flags: str, text: str = "") -> "subprocess.CompletedProcess[str]":
        return self.run_tool("curl", "--disable", "--noproxy", "*", "-sS", "--cacert", "first.pem",
                             *flags, f"https://127.0.0.1:{self.port}/a", text=text)

    def s_client(self, text: str) -> str:
        """It fails on an end with no close_notify."""
        done = self.run_tool("openssl", "s_client", "-quiet", "-verify_return_error", "-CAfile",
                             "second.pem", "-servername", "second.test", "-verify_hostname",
                             "second.test", "-connect", f"127.0.0.1:{self.port}", text=text)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_curl_makes_two_requests_on_one_connection(self) -> None:
        done = self.curl("-w", "%{num_connects}\n", f"https://127.0.0.1:{self.port}/first")
        self.assertEqual(done.stdout, "GET /first with 0 bytes over TLSv1.3\n1\n"
                                      "GET /a with 0 bytes over TLSv1.3\n0\n")

    def test_curl_posts_megabytes_over_the_older_version(self) -> None:
        done = self.curl("--tls-max", "1.2", "-H", "Expect:", "--data-binary", "@-",
                         text="x" * 3_000_000)
        self.assertEqual(done.stdout, "POST /a with 3000000 bytes over TLSv1.2\n")

    def test_a_client_that_distrusts_it_is_logged(self) -> None:
        self.assertEqual(self.curl("--cacert", "second.pem").returncode, 60)
        self.assertRegex(self.next_line(), "no handshake: .*unknown ca")

    def test_s_client_pipelines_to_the_second_name(self) -> None:
        answers = self.s_client("HEAD /1 HTTP/1.1\r\n\r\nGET /2 HTTP/1.0\r\n\r\n")
        self.assertEqual(answers.count("200 OK"), 2)
        self.assertNotIn("HEAD /1", answers)
        self.assertTrue(answers.endswith("GET /2 with 0 bytes over TLSv1.3\n"))

    def test_what_is_not_http_is_refused(self) -> None:
        for request in "hello\r\n", f"GET /{'x' * 2000} HTTP/1.1\r\n\r\n":
            self.assertIn("400 Bad Request", self.s_client(request))

    def test_bad_arguments_are_explained(self) -> None:
        for arguments, status, message in [
                (["127.0.0.1:0"], 2, "usage"),
                (["127.0.0.1:0", "none.pem", "first.key"], 1, "cannot read none.pem: No such file"),
                (["127.0.0.1:0", "first.pem", "second.key"], 1, "does not go with its key"),
                (["7443", "first.pem", "first.key"], 1, "expected HOST:PORT")]:
            done = self.run_tool(os.environ["HTTPS"], *arguments)
            self.assertIn(message, done.stderr)
            self.assertEqual(done.returncode, status)


if __name__ == "__main__":
    unittest.main()
