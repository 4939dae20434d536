"""The sidecar as a process: its flags, its HTTP ports, its end, and the commands that ask it."""

import json
import os
import socketserver
import ssl
import struct
import subprocess
import threading

import pytest
from time_lab import BINARY, eventually, fetch, free_port


class Node(socketserver.ThreadingUnixStreamServer):
    """Stands in for a node on the control socket."""

    def __init__(self, lab, sidecar):
        self.calls = 0
        self.status = dict(index=0, serving=False, reason="shard 1 has no leader", degraded=True)
        self.status |= dict(nodes=[], shards=[], spread=[], sessions=0)
        self.status |= dict(time_offset_millis=0, max_frame=2**20)
        super().__init__(str(sidecar.run_dir / "node.sock"), None)
        threading.Thread(target=self.serve_forever).start()
        lab.callback(self.stop)

    def stop(self):
        self.shutdown()
        self.server_close()

    def finish_request(self, connection, _):
        with connection.makefile("rb") as stream:
            request = json.loads(stream.read(struct.unpack("!I", stream.read(4))[0]))
        answer = {"status": self.status, "metrics": "truekeeper_sessions 3\n"}[request]
        body = json.dumps({request: answer}).encode()
        connection.sendall(struct.pack("!I", len(body)) + body)
        self.calls += 1


@pytest.fixture
def sidecar(lab):
    sidecar = lab.clocks(1)[0].start()
    eventually(sidecar.time)
    return sidecar


def ask(*arguments, stdout=subprocess.PIPE):
    return subprocess.run([BINARY, *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_probes_and_metrics_follow_the_node(lab, sidecar):
    assert fetch(sidecar.url + "/healthz")[0] == 200
    assert "the node is not running" in fetch(sidecar.url + "/readyz")[2]
    assert "\ntruekeeper_node_up 0\n" in fetch(sidecar.url + "/metrics")[2]
    node = Node(lab, sidecar)
    status, _, body = fetch(sidecar.url + "/readyz")
    assert (status, json.loads(body)["detail"]) == (503, "shard 1 has no leader")
    node.status["serving"] = True
    assert fetch(sidecar.url + "/readyz")[0] == 200
    metrics = fetch(sidecar.url + "/metrics")[2]
    assert "\ntruekeeper_clock_uncertainty_seconds 0" in metrics
    assert metrics.endswith("\ntruekeeper_node_up 1\ntruekeeper_sessions 3\n")


def test_every_error_is_a_problem_document(sidecar):
    calls = ("GET", "/v2", 404), ("PUT", "/v1/time", 405), ("GET", "/v1/where/%ff", 400)
    for method, path, expected in (*calls, ("GET", "/v1/status", 503)):
        status, kind, body = fetch(sidecar.url + path, method)
        assert (status, kind) == (expected, "application/problem+json")
        assert json.loads(body)["status"] == expected


def test_serves_under_tls_and_takes_up_a_renewed_certificate(lab):
    def issue():
        certificate, key = lab.folder / "tls.crt", lab.folder / "tls.key"
        command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext".split()
        files = "-out", certificate, "-keyout", key
        subprocess.run([*command, "subjectAltName=IP:127.0.0.1", *files], check=True)
        (lab.folder / "ca.crt").write_bytes(certificate.read_bytes())
        return ssl.create_default_context(cafile=certificate)

    first, address, sidecar = issue(), f"127.0.0.1:{free_port()}", lab.clocks(1)[0]
    sidecar.flags |= {"--https-listen": address, "--tls-dir": lab.folder}
    sidecar.start()
    eventually(lambda: fetch(f"https://{address}/v1/time", context=first)[0] == 200)
    second = issue()
    eventually(lambda: fetch(f"https://{address}/v1/time", context=second)[0] == 200)


def test_after_sigterm_it_keeps_the_time_until_the_node_has_gone(lab, sidecar):
    node = Node(lab, sidecar)
    sidecar.process.terminate()
    eventually(lambda: node.calls >= 3)
    sidecar.time()
    node.stop()
    assert sidecar.process.wait() == 0


@pytest.mark.parametrize(
    "flags, reason",
    [
        ({"--index": 1}, "--index is 1"),
        ({"--clock-peers": ",".join(["localhost:22999"] * 6)}, "1 to 5"),
        ({"--clock-peers": "localhost"}, "HOST:PORT"),
        ({"--clock-key-file": os.devnull}, "needs 16"),
        ({"--extra-uncertainty": "1s"}, "must be below --max-uncertainty"),
        ({"--ptp": "ptp4l", "--ptp-device": os.devnull}, "cannot read it as a PTP clock"),
        ({"--phc": os.devnull, "--phc-error": "1ms"}, "cannot read it as a PTP clock"),
        ({"--phc": os.devnull}, "--phc-error"),
    ],
)
def test_bad_flags_stop_it_with_the_reason(lab, flags, reason):
    sidecar = lab.clocks(1)[0]
    sidecar.flags |= flags
    result = ask(*sidecar.command()[1:])
    assert result.returncode != 0 and reason in result.stderr


def test_a_second_sidecar_on_one_run_dir_is_refused(sidecar):
    assert "another sidecar" in ask(*sidecar.command()[1:]).stderr
    sidecar.time()


def test_commands_print_text_or_json_and_say_what_to_do(sidecar):
    server = f"--server={sidecar.url}"
    assert "reference  cluster" in ask("time", server).stdout
    assert json.loads(ask("time", server, "--json").stdout)["reference"] == "cluster"
    for arguments, reason in [
        (["status", server], "the node is not running"),
        (["where", "app", server], "starts with /"),
        (["time", f"--server=http://127.0.0.1:{free_port()}"], "truekeeper dev"),
        (["time", "--server=localhost:22999"], "must start with http://"),
    ]:
        result = ask(*arguments)
        assert (result.returncode, result.stdout) == (1, "") and reason in result.stderr


def test_a_closed_pipe_is_no_error(sidecar):
    reader, writer = os.pipe()
    os.close(reader)
    result = ask("time", f"--server={sidecar.url}", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, "")
