"""Who may do what: ACLs, credentials, and web pages."""

import json
import subprocess
import urllib.error
import urllib.request
from dataclasses import replace

import pytest
from clusters import eventually
from clusters.ports import PortBlock
from kazoo.exceptions import NoAuthError
from kazoo.security import make_acl, make_digest_acl
from sidecar_api import Api, create, data_of

OWN = [{"scheme": "auth", "perms": ["read", "write", "create", "delete", "admin"]}]
OPEN = [make_acl("world", "anyone", all=True)]


def test_basic_credentials_are_the_digest_identity(api, truekeeper, root):
    ann = api.signed_in("ann:secret")
    api.txn(create(root, acl=OWN)).refused(400, "invalid_acl")
    ann.txn(create(root, b"hers", acl=OWN)).ok()
    assert truekeeper.client(auth_data=[("digest", "ann:secret")]).get(root)[0] == b"hers"
    with pytest.raises(NoAuthError):
        truekeeper.client().get(root)

    session = api.in_new_session()
    for who, status in ((session, 401), (session.signed_in("ann:guess"), 403)):
        for method, call in [
            ("GET", f"nodes{root}"),
            ("GET", f"nodes{root}?names"),
            ("GET", "nodes/?children"),
            ("PUT", f"nodes{root}"),
            ("PUT", f"nodes{root}/child"),
            ("GET", f"acls{root}"),
            ("GET", f"history{root}"),
            ("GET", f"watch{root}"),
            ("POST", f"locks{root}/lock"),
        ]:
            who.call(method, f"/v1/{call}").refused(status, "no_auth")
        who.txn({"op": "get", "path": root}).refused(status, "no_auth")

    # These share one pooled connection to the node.
    for _ in range(3):
        ann.get(root).ok()
        assert api.get(root).headers["WWW-Authenticate"].startswith("Basic")
    ann.delete(root).ok()
    for wrong in ("Bearer x", "Negotiate x", "Basic ?"):
        api.sending({"Authorization": wrong}).get("/").refused(401, "bad_credentials")


def test_an_ip_acl_sees_the_http_client(api, root):
    def only(network):
        return [{"scheme": "ip", "id": network, "perms": ["read"]}]

    near, far = f"{root}/near", f"{root}/far"
    api.txn(
        create(root), create(near, acl=only("127.0.0.1")), create(far, acl=only("192.0.2.0/24"))
    ).ok()
    for _ in range(2):
        api.get(near).ok()
        replace(api, source="127.0.0.2").get(near).refused(401, "no_auth")
    api.sending({"X-Forwarded-For": "192.0.2.1"}).get(far).refused(401, "no_auth")
    assert api.get(f"{root}?names").ok()["children"] == ["far", "near"]
    api.delete(f"{root}?recursive").ok()


def test_an_old_version_needs_both_its_own_acl_and_the_newest(api, truekeeper, root):
    zk, ann = truekeeper.client(auth_data=[("digest", "ann:secret")]), api.signed_in("ann:secret")
    hers, path = [make_digest_acl("ann", "secret", all=True)], f"{root}/a"
    public = api.put(f"{path}?parents", b"public").ok()["stat"]["mzxid"]
    zk.set_acls(path, hers)
    private = zk.set(path, b"private").mzxid
    api.on(1).get(f"{path}?at={public}").refused(401, "no_auth")
    api.on(1).history(path).refused(401, "no_auth")

    zk.set(path, b"reopened")
    zk.set_acls(path, OPEN)
    assert data_of(api.get(f"{path}?at={public}").ok()) == b"public"
    api.get(f"{path}?at={private}").refused(401, "no_auth")
    api.get(f"{root}?recursive&at={private}").refused(401, "no_auth")
    assert data_of(ann.get(f"{path}?at={private}").ok()) == b"private"
    assert [data_of(it) for it in api.history(path).ok()["changes"]] == [b"public", b"reopened"]

    zk.set_acls(path, hers)
    zk.delete(path)
    api.get(f"{path}?at={public}").refused(401, "no_auth")


def test_a_watch_leaves_out_what_its_client_may_not_read(api, root):
    ann = api.signed_in("ann:secret")
    api.put(root).ok()
    with api.watch(f"{root}?recursive") as anyones, ann.watch(f"{root}?recursive") as hers:
        ann.txn(create(f"{root}/private", acl=OWN)).ok()
        ann.delete(f"{root}/private").ok()
        api.put(f"{root}/public").ok()
        assert anyones.changes() == [("created", f"{root}/public")]
        assert hers.changes() == [("created", f"{root}/private")]


def test_a_cluster_that_requires_auth_serves_only_its_users(start_truekeeper, tmp_path):
    (tmp_path / "users").write_text("ann:secret\n")
    api = Api(start_truekeeper("--require-auth", f"--sasl-users-file={tmp_path}/users", nodes=1))
    for who, status in ((api, 401), (api.signed_in("ann:guess"), 403)):
        who.get("/").refused(status, "auth_required")
        who.put("/a").refused(status, "auth_required")
        who.call("POST", "/v1/sessions").refused(status, "auth_required")
    api.signed_in("ann:secret").in_new_session().put("/a").ok(201)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.example:80"},
    ],
)
def test_a_page_from_another_origin_can_neither_read_nor_write(api, root, headers):
    page = api.sending(headers)
    for answer in (page.txn(create(root)), page.get("/"), page.call("GET", "/v1/status")):
        answer.refused(403, "forbidden")
        assert "Access-Control-Allow-Origin" not in answer.headers
    api.get(root).refused(404, "no_node")


def test_the_address_bar_is_served_but_raw_data_is_never_a_page(api, root):
    api.sending({"Origin": api.cluster.url()}).put(root, b"<html><script></script>").ok()
    raw = api.sending({"Sec-Fetch-Site": "none", "Host": "localhost:1"}).get(f"{root}?raw")
    assert raw.body == b"<html><script></script>"
    assert raw.headers["Content-Type"] == "application/octet-stream"
    assert raw.headers["X-Content-Type-Options"] == "nosniff"
    assert raw.headers["Content-Disposition"] == "attachment"
    assert raw.headers["Content-Security-Policy"].startswith("sandbox")


@pytest.mark.parametrize("where, status", [("on", 503), ("https", 403), ("off", 403)])
def test_a_sidecar_can_keep_znodes_off_its_plain_port(binary, tmp_path, where, status):
    """There is no node, so a request that gets through finds it unavailable."""
    ports = PortBlock()
    (tmp_path / "key").write_text("k" * 32)
    flags = {
        "index": 0,
        "run-dir": tmp_path,
        "state-dir": tmp_path,
        "http-listen": f"127.0.0.1:{ports.first}",
        "clock-listen": f"127.0.0.1:{ports.second}",
        "clock-peers": f"127.0.0.1:{ports.second}",
        "clock-key-file": tmp_path / "key",
        "data-api": where,
        "http-allow-host": "proxy.example",
    }
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(path):
        url = f"http://{flags['http-listen']}{path}"
        return opener.open(urllib.request.Request(url, headers={"Host": "proxy.example"}))

    with subprocess.Popen(
        [binary, "sidecar", *(f"--{k}={v}" for k, v in flags.items())]
    ) as process:
        try:
            eventually(lambda: fetch("/healthz"), "the sidecar to listen")
            with pytest.raises(urllib.error.HTTPError) as refusal:
                fetch("/v1/nodes/")
            assert json.load(refusal.value)["status"] == status
        finally:
            process.kill()
            ports.release()
