"""What the security tests share: credentials on disk, and clients that show them."""

from .certificates import Authority, Holder
from .sasl import AUTH_FAILED, sasl_verdict
from .site import PASSWORDS, Site, digest_id, identities

__all__ = [
    "AUTH_FAILED",
    "PASSWORDS",
    "Authority",
    "Holder",
    "Site",
    "digest_id",
    "identities",
    "sasl_verdict",
]
