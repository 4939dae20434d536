"""Requests generated from /openapi.json get no server error, and only documented answers."""

import subprocess
import sys

from sidecar_api import Api

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
]


def test_schemathesis_finds_nothing(start_truekeeper, tmp_path):
    cluster = start_truekeeper(nodes=1)
    api = Api(cluster)
    api.put("/app/config?parents", b"value").ok()
    session = api.in_new_session("120s").headers["TrueKeeper-Session"]
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{cluster.url()}/openapi.json"),
        *("--seed=1", "--max-examples=15", "--phases=examples,fuzzing", "--no-color"),
        f"--checks={','.join(CHECKS)}",
        "--suppress-health-check=all",
    ]
    # A watch never ends. Closing the session comes last, since the other calls need it.
    for selection in (
        ["--exclude-operation-id=watch", "--exclude-operation-id=close_session"],
        ["--include-operation-id=close_session"],
    ):
        flags = [*selection, f"--header=TrueKeeper-Session: {session}"]
        run = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
    assert api.get("/?names").ok()["children"] != ["app", "zookeeper"]
