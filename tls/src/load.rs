//! Turns a folder of PEM files into rustls configurations.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::{CA_FILE, CERTIFICATE_FILE, Error, KEY_FILE, provider};

/// A certificate, its key, and the CAs that the holder trusts.
pub struct Credentials {
    roots: Arc<RootCertStore>,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

impl Credentials {
    /// Reads `ca.crt`, `tls.crt` and `tls.key` from `folder`.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        for certificate in read(folder, CA_FILE, certificates)? {
            roots.add(certificate)?;
        }
        Ok(Self { roots: Arc::new(roots), ..Self::load_without_ca(folder)? })
    }

    /// Reads `tls.crt` and `tls.key`, for a holder that verifies nobody.
    pub fn load_without_ca(folder: &Path) -> Result<Self, Error> {
        Ok(Self {
            roots: Arc::new(RootCertStore::empty()),
            chain: read(folder, CERTIFICATE_FILE, certificates)?,
            key: read(folder, KEY_FILE, |path| PrivateKeyDer::from_pem_file(path))?,
        })
    }

    /// For a server that asks for no client certificate.
    pub fn server(&self) -> Result<ServerConfig, Error> {
        self.server_with(WebPkiClientVerifier::no_client_auth())
    }

    /// For a server that admits only holders of a certificate from the CA.
    pub fn mutual_server(&self) -> Result<ServerConfig, Error> {
        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots.clone(), provider());
        self.server_with(verifier.build()?)
    }

    /// For a server that also admits clients with no certificate.
    pub fn optionally_mutual_server(&self) -> Result<ServerConfig, Error> {
        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots.clone(), provider());
        self.server_with(verifier.allow_unauthenticated().build()?)
    }

    /// For a client that shows its certificate.
    pub fn mutual_client(&self) -> Result<ClientConfig, Error> {
        Ok(ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(self.roots.clone())
            .with_client_auth_cert(self.chain.clone(), self.key.clone_key())?)
    }

    fn server_with(&self, verifier: Arc<dyn ClientCertVerifier>) -> Result<ServerConfig, Error> {
        Ok(ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(self.chain.clone(), self.key.clone_key())?)
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path)?.collect::<Result<_, _>>()?;
    if found.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(found) }
}

fn read<T>(
    folder: &Path,
    name: &str,
    parse: impl FnOnce(&Path) -> Result<T, pem::Error>,
) -> Result<T, Error> {
    let path = folder.join(name);
    parse(&path).map_err(|cause| Error::Read { path, cause })
}
