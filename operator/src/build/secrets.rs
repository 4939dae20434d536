//! Fresh certificates and keys.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use truekeeper_tls::{CA_FILE, CERTIFICATE_FILE, Error, KEY_FILE};

use super::host;
use crate::api::Cluster;
use crate::part::Part;

/// Kept beside the certificate, so that one write creates both. No pod mounts it.
const CA_KEY: &str = "ca.key";

pub fn certificates(cluster: &Cluster) -> Result<Secret, Error> {
    let mut names = vec![cluster.name_any(), "localhost".into(), "127.0.0.1".into()];
    let pods = format!("*.{}", host(Part::HeadlessService, cluster));
    for name in [host(Part::ClientService, cluster), pods] {
        names.push(name.strip_suffix(".svc").unwrap_or(&name).to_owned());
        names.push(format!("{name}.cluster.local"));
        names.push(name);
    }
    let issued = truekeeper_tls::issue(&names)?;
    let files = [
        (CA_FILE, issued.ca_certificate),
        (CA_KEY, issued.ca_key),
        (CERTIFICATE_FILE, issued.certificate),
        (KEY_FILE, issued.key),
    ];
    Ok(Secret { type_: Some("kubernetes.io/tls".into()), ..holding(files) })
}

pub fn random(key: &str) -> Result<Secret, Error> {
    Ok(holding([(key, truekeeper_tls::random_secret()?)]))
}

fn holding<const N: usize>(files: [(&str, String); N]) -> Secret {
    let files = files.map(|(name, text)| (name.to_owned(), text));
    Secret { string_data: Some(files.into()), ..Default::default() }
}
