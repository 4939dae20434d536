"""ACL schemes, superusers, session passwords, and secrets in logs."""

import base64
from queue import Queue

import pytest
from clients import zk_cli
from clusters import TrueKeeper, eventually
from clusters.ports import LOOPBACK
from clusters.raw import RawSession
from kazoo.exceptions import InvalidACLError, NoAuthError, RolledBackError
from kazoo.protocol.serialization import Auth, Exists
from kazoo.security import ACL, CREATOR_ALL_ACL, OPEN_ACL_UNSAFE, Id, Permissions
from security import AUTH_FAILED, PASSWORDS, Site, digest_id, sasl_verdict

ALICE = {"digest": digest_id("alice"), "sasl": "alice", "x509": "CN=alice,O=team"}
ANYONE = Id("world", "anyone")
NO_AUTH, NEEDS_AUTH = -102, -124


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def secured(site, tmp_path_factory):
    with TrueKeeper(tmp_path_factory.mktemp("secured"), *site.flags, "--spread=/*") as cluster:
        yield cluster


@pytest.fixture
def cluster(secured):
    yield secured
    secured.close_clients()


def rights(client, path):
    """Tries each permission on `path`, which has a child named `child`, and returns those held."""
    attempts = {
        Permissions.READ: lambda: client.get(path),
        Permissions.WRITE: lambda: client.set(path, b"written"),
        Permissions.CREATE: lambda: client.create(f"{path}/new-", sequence=True),
        Permissions.DELETE: lambda: client.delete(f"{path}/child"),
        Permissions.ADMIN: lambda: client.set_acls(path, OPEN_ACL_UNSAFE),
    }
    held = 0
    for permission, attempt in attempts.items():
        try:
            attempt()
            held |= permission
        except NoAuthError:
            pass
    return held


def guarded(client, path, *acl):
    client.create(f"{path}/child", makepath=True)
    client.set_acls(path, acl)
    return path


@pytest.mark.parametrize("permission", ["READ", "WRITE", "CREATE", "DELETE", "ADMIN"])
def test_each_permission_grants_only_itself(cluster, root, permission):
    client, granted = cluster.client(), getattr(Permissions, permission)
    assert rights(client, guarded(client, root, ACL(granted, ANYONE))) == granted


@pytest.mark.parametrize("scheme", ALICE)
def test_an_acl_admits_its_identity_and_no_other(site, cluster, root, scheme):
    alice = site.login(cluster, scheme, "alice")
    guarded(alice, root, *CREATOR_ALL_ACL)
    assert alice.get_acls(root)[0] == [ACL(Permissions.ALL, Id(scheme, ALICE[scheme]))]

    namesakes = [site.login(cluster, other, "alice") for other in ALICE if other != scheme]
    guesser = cluster.client(auth_data=[("digest", "alice:guess")])
    for stranger in [cluster.client(), site.login(cluster, scheme, "bob"), guesser, *namesakes]:
        assert rights(stranger, root) == 0
    assert rights(alice, root) == Permissions.ALL


@pytest.mark.parametrize(
    ("network", "expected"),
    [(LOOPBACK, Permissions.ALL), ("127.0.0.0/8", Permissions.ALL), ("127.0.0.2", 0), ("::1", 0)],
)
def test_an_ip_acl_admits_its_network(cluster, root, network, expected):
    client = cluster.client()
    guarded(client, root, ACL(Permissions.ALL, Id("ip", network)))
    assert rights(client, root) == expected


@pytest.mark.parametrize("scheme", ALICE)
def test_a_superuser_passes_every_acl(site, cluster, root, scheme):
    guarded(cluster.client(), root, ACL(0, ANYONE))
    assert rights(cluster.client(auth_data=[("digest", "admin:guess")]), root) == 0
    assert rights(site.login(cluster, scheme, "admin"), root) == Permissions.ALL


def test_a_malformed_acl_is_refused(cluster, root):
    client = cluster.client()
    for text in ["auth:", "world:me", "digest:x", "ip:host", "ip:127.0.0.1/33", "x509:x", "super:"]:
        with pytest.raises(InvalidACLError):
            client.create(root, acl=[ACL(Permissions.ALL, Id(*text.split(":")))])


@pytest.mark.parametrize("scheme", ["sasl", "x509", "super", "world", "unknown"])
def test_an_auth_request_cannot_claim_an_identity(cluster, scheme):
    with RawSession(cluster.connect()) as session:
        assert session.call(Auth(0, scheme, "admin")).error == AUTH_FAILED
        with pytest.raises(ConnectionError):
            session.receive()


def test_sasl_needs_the_users_own_password(cluster):
    assert sasl_verdict(cluster, "alice", PASSWORDS["alice"]) == 0
    assert sasl_verdict(cluster, "alice", PASSWORDS["bob"]) == AUTH_FAILED
    assert sasl_verdict(cluster, "nobody", PASSWORDS["bob"]) == AUTH_FAILED


def test_only_a_znodes_administrator_sees_password_hashes(site, cluster, root):
    alice = site.login(cluster, "digest", "alice")
    guarded(alice, root, *CREATOR_ALL_ACL, ACL(Permissions.READ, ANYONE))
    assert [entry.id.id for entry in cluster.client().get_acls(root)[0]] == ["alice:x", "anyone"]
    assert alice.get_acls(root)[0][0].id.id == ALICE["digest"]


def test_a_refusal_on_one_shard_undoes_a_multi_on_all(site, cluster, root):
    public, private = cluster.paths_on_different_shards(root, 2)
    site.login(cluster, "sasl", "alice").create(private, acl=CREATOR_ALL_ACL)
    bob = site.login(cluster, "sasl", "bob")
    transaction = bob.transaction()
    transaction.create(public)
    transaction.set_data(private, b"written")
    assert [type(result) for result in transaction.commit()] == [RolledBackError, NoAuthError]
    assert bob.exists(public) is None


def test_a_watch_is_silent_once_its_holder_may_not_read(site, cluster, root):
    alice, stranger, heard = site.login(cluster, "sasl", "alice"), cluster.client(), Queue()
    for path in (f"{root}/private", f"{root}/public"):
        alice.create(path, makepath=True)
        stranger.get(path, watch=heard.put)
    alice.set_acls(f"{root}/private", CREATOR_ALL_ACL)
    alice.set(f"{root}/private", b"new")
    alice.set(f"{root}/public", b"new")
    assert heard.get(timeout=30).path == f"{root}/public"


def test_session_passwords_are_random(cluster):
    passwords = []
    for number in range(48):
        with RawSession(cluster.connect(number % 3)) as session:
            passwords.append(int.from_bytes(session.password))
    assert len(set(passwords)) == len(passwords)
    assert all({password >> bit & 1 for password in passwords} == {0, 1} for bit in range(128))


def test_a_wrong_session_password_gets_expired_and_leaves_the_owner_alone(cluster):
    with RawSession(cluster.connect(0)) as owner:
        almost = owner.password[:-1] + bytes([owner.password[-1] ^ 1])
        for node in cluster.nodes:
            for wrong in (almost, bytes(16), owner.password[:8], b""):
                with RawSession(
                    cluster.connect(node), session_id=owner.id, password=wrong
                ) as other:
                    assert (other.timeout_ms, other.id, other.password) == (0, 0, bytes(16))
        assert owner.call(Exists("/", None)).error == 0


def test_a_resumed_session_must_prove_its_identities_again(site, cluster, root):
    site.login(cluster, "digest", "alice").create(root, acl=CREATOR_ALL_ACL)
    with RawSession(cluster.connect(0)) as first:
        first.call(Auth(0, "digest", f"alice:{PASSWORDS['alice']}"))
        assert first.call(Exists(root, None)).error == 0
        with first.resume(cluster.connect(1)) as second:
            assert second.id == first.id
            assert second.call(Exists(root, None)).error == NO_AUTH


def jaas_login(folder, user, password):
    config = folder / "jaas.conf"
    module = "org.apache.zookeeper.server.auth.DigestLoginModule"
    config.write_text(f'Client {{ {module} required username="{user}" password="{password}"; }};')
    return [f"java.security.auth.login.config={config}"]


def test_the_java_client_logs_in_through_jaas(cluster, root, tmp_path):
    commands = [f"create {root} data auth::cdrwa", f"getAcl {root}"]
    printed = zk_cli(cluster.hosts(), commands, jaas_login(tmp_path, "alice", PASSWORDS["alice"]))
    assert "'sasl,'alice" in printed, printed

    printed = zk_cli(cluster.hosts(), [f"get {root}"], jaas_login(tmp_path, "alice", "guess"))
    assert f"AuthFailed for {root}" in printed, printed


def test_require_auth_serves_only_proved_identities(site, start_truekeeper):
    strict = start_truekeeper(*site.flags, "--client-auth=want", "--require-auth", nodes=1)
    for scheme, user in [("sasl", "bob"), ("x509", "bob"), ("digest", "admin")]:
        assert site.login(strict, scheme, user).create(f"/{scheme}") == f"/{scheme}"

    # Anyone can make up a digest identity, so one proves nothing.
    for connection, login in [(strict.connect(), "bob:any"), (site.connect(strict), None)]:
        with RawSession(connection) as session:
            if login:
                assert session.call(Auth(0, "digest", login)).error == 0
            assert session.call(Exists("/", None)).error == NEEDS_AUTH
            with pytest.raises(ConnectionError):
                session.receive()


def spellings(secret):
    """The forms in which a log line might hold these bytes."""
    as_list = ", ".join(map(str, secret))
    return {repr(secret)[2:-1], secret.hex(), as_list, base64.b64encode(secret).decode()}


def test_no_secret_reaches_a_log_or_a_status_page(tmp_path, start_truekeeper):
    site = Site(tmp_path)
    cluster = start_truekeeper(*site.flags, "--log=debug")
    secrets = [password.encode() for password in [*PASSWORDS.values(), "mistyped-7e21"]]
    for scheme in ALICE:
        for user in PASSWORDS:
            client = site.login(cluster, scheme, user)
            client.create(f"/{scheme}-{user}", b"data-91b3d7", CREATOR_ALL_ACL)
            secrets += [client.client_id[1], digest_id(user).partition(":")[2].encode()]
    sasl_verdict(cluster, "alice", "mistyped-7e21")
    with RawSession(cluster.connect()) as session:
        session.call(Auth(0, "diggest", "alice:mistyped-7e21"))
    secrets += [b"data-91b3d7", (cluster.folder / "clock-key").read_bytes().strip()]
    for key in (site.tls / "tls.key", cluster.folder / "tls/tls.key"):
        secrets += key.read_bytes().splitlines()[1:3]

    # A line that lacks its colon is all password.
    site.write("users", "mistyped-7e21\n")
    log = cluster.folder / "node-0/node.log"
    eventually(lambda: "line 1 is not" in log.read_text(), "a complaint")

    shown = [cluster.word(word) for word in ("conf", "envi", "mntr", "srvr")]
    shown += [cluster.get("/metrics"), cluster.get("/v1/status")]
    cluster.close_clients()
    cluster.stop()
    everything = "\n".join([*shown, *(log.read_text() for log in cluster.folder.rglob("*.log"))])
    assert " DEBUG " in everything
    forms = {form for secret in secrets for form in spellings(secret)}
    assert [form for form in forms if form in everything] == []
