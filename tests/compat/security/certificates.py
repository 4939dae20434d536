"""Certificates from the openssl command, as an administrator would make them."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from clusters.ports import LOOPBACK

EC_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256"
RSA_KEY = "-newkey rsa:2048"


@dataclass(frozen=True)
class Holder:
    certificate: Path
    key: Path


def _request(folder: Path, subject: str, key: str, *options: str | Path) -> Holder:
    home = Path(tempfile.mkdtemp(dir=folder))
    holder = Holder(home / "tls.crt", home / "tls.key")
    command = f"openssl req -x509 -noenc -utf8 -days 2 -config /dev/null {key}".split()
    files = ["-out", holder.certificate, "-keyout", holder.key]
    subprocess.run([*command, "-subj", subject, *files, *options], check=True, capture_output=True)
    return holder


class Authority:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        constraint = "basicConstraints=critical,CA:TRUE"
        self._own = _request(folder, f"/CN={name}", EC_KEY, "-addext", constraint)
        self.certificate = self._own.certificate

    def issue(self, subject: str, key: str = EC_KEY) -> Holder:
        """For a client, or for a server on loopback. `subject` is like /O=team/CN=name."""
        signer = ["-CA", self._own.certificate, "-CAkey", self._own.key]
        names = f"subjectAltName=IP:{LOOPBACK}"
        return _request(self._folder, subject, key, *signer, "-addext", names)
