//! Makes a CA, a node certificate and shared secrets.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

use crate::{Error, PEER_NAME, provider};

/// A new CA and one certificate from it, all as PEM.
pub struct Issued {
    pub ca_certificate: String,
    pub ca_key: String,
    pub certificate: String,
    pub key: String,
}

/// Issues a certificate for [`PEER_NAME`] and `other_names` (DNS names or IP addresses).
pub fn issue(other_names: &[String]) -> Result<Issued, Error> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "TrueKeeper cluster CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    let mut node = CertificateParams::new([&[PEER_NAME.to_owned()], other_names].concat())?;
    node.distinguished_name.push(DnType::CommonName, PEER_NAME);
    node.use_authority_key_identifier_extension = true;
    node.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    let key = KeyPair::generate()?;

    Ok(Issued {
        certificate: node.signed_by(&key, &ca)?.pem(),
        key: key.serialize_pem(),
        ca_certificate: ca.pem(),
        ca_key: ca.key().serialize_pem(),
    })
}

/// 256 random bits as text, for a clock key or an admin token.
pub fn random_secret() -> Result<String, Error> {
    let mut bytes = [0; 32];
    provider().secure_random.fill(&mut bytes).map_err(rustls::Error::from)?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
