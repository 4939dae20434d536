"""The client settings of a spec, seen by kazoo. The tests share one Cluster, and run in order."""

import base64
import contextlib
import socket
import ssl

import pytest
from kazoo.exceptions import ConnectionLoss, NoAuthError, ZookeeperError
from kazoo.security import make_acl, make_digest_acl_credential
from kube import cluster, run, wait_for

PLAIN, SECURE = 2181, 2281
LOGINS = {
    "users": "alice:secret\n",
    "admins": f"digest:{make_digest_acl_credential('root', 'toor')}\n",
}
ROOT = {"auth_data": [("digest", "root:toor")]}


def sasl(user, password):
    return {"sasl_options": {"mechanism": "DIGEST-MD5", "username": user, "password": password}}


class Authority:
    """A CA of the user's own, made with openssl."""

    def __init__(self, folder):
        self.folder = folder
        self.ca, self.key = self.certify("ca")

    def certify(self, name, *options):
        certificate, key = (str(self.folder / f"{name}.{ending}") for ending in ("crt", "key"))
        run(
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-nodes", "-subj", f"/CN={name}", "-out", certificate, "-keyout", key, *options),
        )
        return certificate, key

    def issue(self, name):
        leaf = "-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName=DNS:{name}"
        return self.certify(name, "-CA", self.ca, "-CAkey", self.key, *leaf)

    def secret(self, name):
        self.issue(name)
        files = {"ca.crt": "ca.crt", "tls.crt": f"{name}.crt", "tls.key": f"{name}.key"}
        return {key: (self.folder / file).read_text() for key, file in files.items()}

    def client(self, name):
        certificate, key = self.issue(name)
        return {"use_ssl": True, "ca": self.ca, "certfile": certificate, "keyfile": key}


@contextlib.contextmanager
def dial(apps, port):
    with apps.reach("safe", port) as address:
        host, number = address.split(":")
        with socket.create_connection((host, int(number)), timeout=10) as connection:
            yield connection


def word(apps, text, context, name):
    with dial(apps, SECURE) as plain, context.wrap_socket(plain, server_hostname=name) as secure:
        secure.sendall(text.encode())
        return secure.makefile().read()


def trusting(authority, client=None):
    context = ssl.create_default_context(cafile=authority.ca)
    if client:
        context.load_cert_chain(*authority.issue(client))
    return context


def settle(apps, clients):
    apps.apply(cluster("safe", {"nodes": 1, "clients": clients}))
    apps.wait_for_reason("safe", "Progressing", "Settled")
    wait_for("the Service", lambda: is_open(apps, SECURE))


def is_open(apps, port):
    with contextlib.suppress(ConnectionRefusedError), dial(apps, port):
        return True
    return False


@pytest.fixture(scope="module")
def authority(apps, tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("authority"))
    apps.put_secret("pair", authority.secret("server"))
    apps.put_secret("logins", LOGINS)
    settle(
        apps,
        {
            "tls": {"secretName": "pair"},
            "saslUsers": {"secretName": "logins", "key": "users"},
            "superusers": {"secretName": "logins", "key": "admins"},
            "requireAuth": True,
            "enforceQuota": True,
            "maxFrameBytes": 4096,
            "fourLetterWords": ["ruok", "cons"],
        },
    )
    return authority


def test_a_certificate_and_a_password_each_give_an_identity(apps, authority):
    with (
        apps.zookeeper("safe", SECURE, **authority.client("bob")) as bob,
        apps.zookeeper("safe", PLAIN, **sasl("alice", "secret")) as alice,
    ):
        bob.create("/bob", b"his", [make_acl("x509", "CN=bob", all=True)])
        alice.create("/alice", b"hers", [make_acl("sasl", "alice", all=True)])
        assert (bob.get("/bob")[0], alice.get("/alice")[0]) == (b"his", b"hers")
        for client, path in (bob, "/alice"), (alice, "/bob"):
            with pytest.raises(NoAuthError):
                client.get(path)


def test_a_superuser_passes_every_acl(apps, authority):
    with apps.zookeeper("safe", **ROOT) as root:
        assert root.get("/bob")[0] == b"his"


def test_a_client_without_an_identity_is_not_served(apps, authority):
    with apps.zookeeper("safe") as stranger, pytest.raises(ZookeeperError) as refusal:
        stranger.get_children("/")
    assert refusal.value.code == -124


def test_a_client_without_a_certificate_is_not_admitted(apps, authority):
    with pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"):
        word(apps, "ruok", trusting(authority), "server")


def test_only_the_listed_words_are_answered(apps, authority):
    context = trusting(authority, "monitor")
    assert word(apps, "ruok", context, "server") == "imok"
    assert "whitelist" not in word(apps, "cons", context, "server")
    assert "whitelist" in word(apps, "srvr", context, "server")


def test_a_request_above_the_frame_size_is_dropped(apps, authority):
    with apps.zookeeper("safe", **ROOT) as root:
        root.create("/small", bytes(4000))
        with pytest.raises(ConnectionLoss):
            root.create("/large", bytes(4097))


def test_a_hard_quota_is_enforced(apps, authority):
    with apps.zookeeper("safe", **ROOT) as root:
        root.create("/tenant")
        quota = "/zookeeper/quota/tenant"
        limits = b"count=-1,bytes=-1=;countHardLimit=2"
        root.create(f"{quota}/zookeeper_limits", limits, makepath=True)
        root.create(f"{quota}/zookeeper_stats", b"count=0,bytes=0")
        root.create("/tenant/a")
        with pytest.raises(ZookeeperError) as refusal:
            root.create("/tenant/b")
        assert refusal.value.code == -125


def test_edited_secrets_take_effect_without_a_restart(apps, authority):
    before = apps.get("pod/safe-0")["status"]["containerStatuses"][0]["containerID"]
    apps.put_secret("logins", {**LOGINS, "users": "carol:new\n"})
    apps.put_secret("pair", authority.secret("renewed"))
    # A change of the pod spares the wait for the kubelet's next round.
    apps.kubectl("annotate", "pod/safe-0", "example.net/refresh=now")

    def is_renewed():
        with contextlib.suppress(ssl.SSLCertVerificationError):
            return word(apps, "ruok", trusting(authority, "monitor"), "renewed") == "imok"

    wait_for("the renewed certificate", is_renewed, 150)
    with apps.zookeeper("safe", **sasl("carol", "new")) as carol:
        assert carol.exists("/small")
    assert apps.get("pod/safe-0")["status"]["containerStatuses"][0]["containerID"] == before


def test_tls_alone_works_with_the_clusters_own_certificate(apps, authority, tmp_path):
    settle(apps, {"plaintext": False, "tls": {}})
    ports = [port["port"] for port in apps.get("service/safe")["spec"]["ports"]]
    assert ports == [SECURE, 8443]

    ca = tmp_path / "ca.crt"
    ca.write_bytes(base64.b64decode(apps.get("secret/safe-tls")["data"]["ca.crt"]))
    context = ssl.create_default_context(cafile=ca)
    assert word(apps, "ruok", context, f"safe.{apps.name}.svc") == "imok"
    with apps.zookeeper("safe", SECURE, use_ssl=True, ca=str(ca)) as client:
        assert client.exists("/small")
