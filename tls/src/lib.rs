//! Issues and loads the certificates of a cluster.
//!
//! A cluster has its own CA. Whoever holds a certificate from it for [`PEER_NAME`] is a node.

mod issue;
mod load;

use std::sync::Arc;

pub use issue::{Issued, issue, random_secret};
pub use load::Credentials;
use rustls::crypto::CryptoProvider;

/// The name in every node's certificate. Peers check it in place of an address, which may change.
pub const PEER_NAME: &str = "node.truekeeper.internal";

/// The CA's certificate, in a credentials folder or a Secret.
pub const CA_FILE: &str = "ca.crt";
/// The holder's certificate chain.
pub const CERTIFICATE_FILE: &str = "tls.crt";
/// The holder's private key.
pub const KEY_FILE: &str = "tls.key";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: std::path::PathBuf, cause: rustls::pki_types::pem::Error },
    #[error("cannot use the certificates: {0}")]
    Unusable(#[from] rustls::Error),
    #[error("cannot use the CA certificate: {0}")]
    Authority(#[from] rustls::server::VerifierBuilderError),
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
}

/// The one source of cryptography in the program.
#[expect(deprecated, reason = "ring builds with only a C compiler; it lacks post-quantum exchange")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
