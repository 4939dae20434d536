"""TLS on the client port."""

import socket
import ssl

import pytest
from clients import zk_cli
from clusters import TrueKeeper
from clusters.ports import LOOPBACK
from security import Authority, Site, identities
from security.certificates import RSA_KEY

ANONYMOUS = {f"ip:{LOOPBACK}"}
BOB = {*ANONYMOUS, "x509:CN=bob,O=team"}
REFUSED = "refused"
TLS_ALERT = b"\x15"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def mutual(site, tmp_path_factory):
    with TrueKeeper(tmp_path_factory.mktemp("mutual"), *site.flags, nodes=1) as cluster:
        yield cluster


def outcomes(site, cluster):
    """For no certificate, for bob's, and for one in bob's name from another CA."""
    forged = Authority(site.folder, "site").issue("/O=team/CN=bob")
    found = []
    for holder in (None, site.holders["bob"], forged):
        try:
            found.append(identities(site.connect(cluster, holder)))
        except (ssl.SSLError, ConnectionError):
            found.append(REFUSED)
    return found


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("none", [ANONYMOUS, ANONYMOUS, ANONYMOUS]),
        ("want", [ANONYMOUS, BOB, REFUSED]),
        ("need", [REFUSED, BOB, REFUSED]),
    ],
)
def test_client_auth_decides_who_gets_in(site, start_truekeeper, mode, expected):
    cluster = start_truekeeper(*site.flags, f"--client-auth={mode}", nodes=1)
    assert outcomes(site, cluster) == expected


def test_a_ca_file_makes_certificates_needed(site, mutual):
    assert outcomes(site, mutual) == [REFUSED, BOB, REFUSED]


def test_without_a_ca_file_nobody_is_asked_for_a_certificate(tmp_path, start_truekeeper):
    site = Site(tmp_path)
    site.serve(site.authority.issue("/CN=server", RSA_KEY))
    (site.tls / "ca.crt").unlink()
    assert outcomes(site, start_truekeeper(*site.flags, nodes=1)) == [ANONYMOUS] * 3


def test_an_rsa_client_on_tls_1_2_gets_in(site, mutual):
    holder = site.authority.issue("/O=team/CN=bob", RSA_KEY)
    assert identities(site.connect(mutual, holder, ssl.TLSVersion.TLSv1_2)) == BOB


def test_the_secure_port_serves_nothing_in_the_clear(mutual):
    with socket.create_connection((LOOPBACK, mutual.secure_port()), timeout=30) as plain:
        plain.sendall(b"ruok\n")
        assert plain.recv(1) == TLS_ALERT


def test_large_data_crosses_tls_whole(site, mutual, root):
    client, data = site.login(mutual, "x509", "bob"), bytes(range(250)) * 4000
    client.create(root, data)
    replies = [client.get_async(root) for _ in range(10)]
    assert all(reply.get(timeout=30)[0] == data for reply in replies)


# ACLs that were written for ZooKeeper hold what Java's X500Principal.getName() returns.
@pytest.mark.parametrize(
    ("subject", "name"),
    [
        ("/C=DE/ST=BE/L=Berlin/O=team/OU=ops/CN=a", "CN=a,OU=ops,O=team,L=Berlin,ST=BE,C=DE"),
        ("/DC=org/DC=example/street=Main/UID=7", "UID=7,STREET=Main,DC=example,DC=org"),
        ("/O=Acme, Inc./CN=Zoë", r"CN=Zoë,O=Acme\, Inc."),
        ("/CN=a=b#c", r"CN=a\=b\#c"),
        ("/CN=a+OU=ops", "CN=a+OU=ops"),
        ("/CN=a/emailAddress=a@b.c", "1.2.840.113549.1.9.1=#16056140622e63,CN=a"),
        ("/serialNumber=12/CN=a", "CN=a,2.5.4.5=#13023132"),
    ],
)
def test_a_subject_is_spelled_as_zookeeper_spells_it(site, mutual, subject, name):
    holder = site.authority.issue(subject)
    assert identities(site.connect(mutual, holder)) == {*ANONYMOUS, f"x509:{name}"}


def test_the_java_client_shows_its_certificate(site, mutual, root, tmp_path):
    bob, store = site.holders["bob"], tmp_path / "bob.pem"
    store.write_text(bob.key.read_text() + bob.certificate.read_text())
    properties = [
        "zookeeper.client.secure=true",
        "zookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty",
        f"zookeeper.ssl.keyStore.location={store}",
        f"zookeeper.ssl.trustStore.location={site.authority.certificate}",
        "zookeeper.ssl.trustStore.type=PEM",
    ]
    commands = [f"create {root} data auth::cdrwa", "whoami"]
    printed = zk_cli(f"{LOOPBACK}:{mutual.secure_port()}", commands, properties)
    assert f"Created {root}" in printed and "x509: CN=bob,O=team" in printed, printed
