//! Who a client is, and what that lets it do.

mod acl;
mod identities;
mod sasl;

pub(crate) use acl::{AclList, Caller};
pub(crate) use identities::Identities;
pub use identities::{Peer, Security};

const WORLD: &str = "world";
const AUTH: &str = "auth";
const DIGEST: &str = "digest";
const IP: &str = "ip";
const SASL: &str = "sasl";
const X509: &str = "x509";
/// Held by a superuser. No ACL can name it and no client can claim it.
const SUPER: &str = "super";
