"""The files that a cluster's security flags name, and ways to connect to such a cluster."""

import socket
import ssl
import struct
from pathlib import Path

from clusters import TrueKeeper
from clusters.ports import LOOPBACK
from clusters.raw import RawSession
from kazoo.client import KazooClient
from kazoo.protocol.serialization import read_string
from kazoo.security import make_digest_acl_credential

from .certificates import Authority, Holder

PASSWORDS = {"admin": "admin-4f1c9e7b", "alice": "alice:82d0 5a6c", "bob": "bob-c37e19f4"}


def digest_id(user: str) -> str:
    return make_digest_acl_credential(user, PASSWORDS[user])


class WhoAmI:
    """The request that kazoo lacks."""

    type = 107

    def serialize(self) -> bytes:
        return b""

    def deserialize(self, frame: bytes, offset: int) -> set[str]:
        (count,) = struct.unpack_from("!i", frame, offset)
        found, offset = set(), offset + 4
        for _ in range(count):
            scheme, offset = read_string(frame, offset)
            user, offset = read_string(frame, offset)
            found.add(f"{scheme}:{user}")
        return found


def identities(connection: socket.socket) -> set[str]:
    """Opens a session and asks the server who it is."""
    with RawSession(connection) as session:
        return session.call(WhoAmI()).value


class Site:
    """Each user can log in by digest, sasl or x509. `admin` is a superuser by all three."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.authority = Authority(folder, "site")
        self.holders = {user: self.authority.issue(f"/O=team/CN={user}") for user in PASSWORDS}
        self.tls = folder / "tls"
        self.tls.mkdir()
        self.serve(self.authority.issue("/CN=server"))
        self.write("tls/ca.crt", self.authority.certificate.read_text())
        self.write("users", "".join(f"{user}:{word}\n" for user, word in PASSWORDS.items()))
        self.write("superusers", f"digest:{digest_id('admin')}\nsasl:admin\nx509:CN=admin,O=team\n")
        self.flags = [
            f"--client-tls-dir={self.tls}",
            f"--sasl-users-file={folder / 'users'}",
            f"--superuser-file={folder / 'superusers'}",
        ]

    def write(self, name: str, text: str) -> None:
        """Replaces a file in one step, as the kubelet does."""
        draft = self.folder / "draft"
        draft.write_text(text)
        draft.replace(self.folder / name)

    def serve(self, holder: Holder) -> None:
        self.write("tls/tls.crt", holder.certificate.read_text())
        self.write("tls/tls.key", holder.key.read_text())

    def login(self, cluster: TrueKeeper, scheme: str, user: str) -> KazooClient:
        if scheme == "digest":
            return cluster.client(auth_data=[(scheme, f"{user}:{PASSWORDS[user]}")])
        if scheme == "sasl":
            login = {"mechanism": "DIGEST-MD5", "username": user, "password": PASSWORDS[user]}
            return cluster.client(sasl_options=login)
        return cluster.client(
            hosts=",".join(f"{LOOPBACK}:{cluster.secure_port(node)}" for node in cluster.nodes),
            use_ssl=True,
            ca=self.authority.certificate,
            certfile=self.holders[user].certificate,
            keyfile=self.holders[user].key,
        )

    def connect(
        self,
        cluster: TrueKeeper,
        holder: Holder | None = None,
        newest: ssl.TLSVersion = ssl.TLSVersion.TLSv1_3,
    ) -> ssl.SSLSocket:
        """Verifies the server's certificate and name, and shows `holder`'s if asked."""
        context = ssl.create_default_context(cafile=self.authority.certificate)
        context.maximum_version = newest
        if holder:
            context.load_cert_chain(holder.certificate, holder.key)
        plain = socket.create_connection((LOOPBACK, cluster.secure_port()), timeout=30)
        return context.wrap_socket(plain, server_hostname=LOOPBACK)
