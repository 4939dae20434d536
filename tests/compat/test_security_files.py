"""The files of users and certificates: changed under a running node, and broken at its start."""

import ssl

import pytest
from clusters import eventually
from kazoo.exceptions import NoAuthError
from kazoo.security import ACL, Id
from security import AUTH_FAILED, PASSWORDS, Authority, Site, identities, sasl_verdict


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def node(site, start_truekeeper):
    return start_truekeeper(*site.flags, nodes=1)


def wait_for_log(node, text):
    eventually(lambda: text in (node.folder / "node-0/node.log").read_text(), f"a log of {text}")


def server_name(site, node):
    with site.connect(node, site.holders["bob"]) as connection:
        return connection.getpeercert()["subject"][0][0][1]


def test_changed_users_apply_to_new_connections(site, node):
    former_admin = site.login(node, "sasl", "admin")
    former_admin.create("/locked", b"data", [ACL(0, Id("world", "anyone"))])

    site.write("superusers", "x509:CN=bob,O=team\n")
    site.write("users", f"admin:{PASSWORDS['admin']}\nalice:new\ncarol:first\n")
    eventually(lambda: sasl_verdict(node, "carol", "first") == 0, "carol to be known")
    assert sasl_verdict(node, "alice", "new") == 0
    assert sasl_verdict(node, "alice", PASSWORDS["alice"]) == AUTH_FAILED
    assert sasl_verdict(node, "bob", PASSWORDS["bob"]) == AUTH_FAILED

    assert site.login(node, "x509", "bob").get("/locked")[0] == b"data"
    with pytest.raises(NoAuthError):
        site.login(node, "sasl", "admin").get("/locked")
    assert former_admin.get("/locked")[0] == b"data"


def test_broken_users_leave_the_old_ones_until_they_are_mended(site, node):
    site.write("users", "carol:first\nno colon\n")
    wait_for_log(node, "line 2 is not USER:PASSWORD")
    assert sasl_verdict(node, "carol", "first") == AUTH_FAILED
    (site.folder / "users").unlink()
    wait_for_log(node, "No such file")
    assert sasl_verdict(node, "bob", PASSWORDS["bob"]) == 0

    site.write("users", "carol:first\n")
    eventually(lambda: sasl_verdict(node, "carol", "first") == 0, "carol to be known")


def test_changed_certificates_apply_to_new_connections(site, node):
    connected, states = site.login(node, "x509", "bob"), []
    connected.add_listener(states.append)
    site.serve(site.authority.issue("/CN=renewed"))
    eventually(lambda: server_name(site, node) == "renewed", "the new certificate")

    successor = Authority(site.folder, "successor")
    carol = successor.issue("/CN=carol")
    site.write("tls/ca.crt", successor.certificate.read_text())
    eventually(lambda: "x509:CN=carol" in identities(site.connect(node, carol)), "the new CA")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        identities(site.connect(node, site.holders["bob"]))
    assert connected.exists("/") and states == []


def test_broken_certificates_leave_the_old_ones_until_they_are_mended(site, node):
    renewed = site.authority.issue("/CN=renewed")
    site.write("tls/tls.crt", renewed.certificate.read_text())
    wait_for_log(node, "keeping the earlier credentials")
    assert server_name(site, node) == "server"

    (site.tls / "ca.crt").unlink()
    site.serve(renewed)
    wait_for_log(node, "ca.crt")
    assert server_name(site, node) == "server"
    with pytest.raises((ssl.SSLError, ConnectionError)):
        identities(site.connect(node))

    site.write("tls/ca.crt", site.authority.certificate.read_text())
    eventually(lambda: server_name(site, node) == "renewed", "the new certificate")


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("users", "a:b\nhunter2\n", "users: line 2 is not USER:PASSWORD"),
        ("superusers", "digest:admin:hunter2\n", "superusers: line 1 is not digest:USER:HASH"),
        ("tls/tls.key", "hunter2\n", "tls.key"),
        ("tls/ca.crt", "", "ca.crt"),
    ],
    ids=["users", "superusers", "key", "ca"],
)
def test_a_node_does_not_start_on_a_broken_file(site, start_truekeeper, name, text, complaint):
    site.write(name, text)
    with pytest.raises(RuntimeError, match=complaint) as failure:
        start_truekeeper(*site.flags, nodes=1)
    assert "hunter2" not in str(failure.value)
