//! The Secrets that a pod reads as files, and the folders in which it finds its volumes.

use truekeeper_tls::{CA_FILE, CERTIFICATE_FILE, KEY_FILE};

use crate::api::{ClientAuth, Cluster, SecretKey};
use crate::part::Part;

pub const CLOCK_KEY: &str = "key";
pub const ADMIN_TOKEN: &str = "token";

/// Some keys of one Secret. No other key reaches the pod.
pub struct SecretMount {
    pub volume: &'static str,
    pub secret: String,
    pub keys: Vec<String>,
    /// Whether the user provides the Secret, and not the operator.
    pub is_provided: bool,
}

impl SecretMount {
    pub fn peer_tls(cluster: &Cluster) -> Self {
        Self::own("tls", Part::Certificates.name(cluster), &[CA_FILE, CERTIFICATE_FILE, KEY_FILE])
    }

    pub fn clock_key(cluster: &Cluster) -> Self {
        Self::own("clock", Part::ClockKey.name(cluster), &[CLOCK_KEY])
    }

    pub fn admin_token(cluster: &Cluster) -> Self {
        Self::own("admin", Part::AdminToken.name(cluster), &[ADMIN_TOKEN])
    }

    pub fn client_tls(cluster: &Cluster) -> Option<Self> {
        let tls = cluster.spec.clients.tls.as_ref()?;
        let mut keys = vec![CERTIFICATE_FILE, KEY_FILE];
        keys.extend((tls.client_auth() != ClientAuth::None).then_some(CA_FILE));
        let own = Self::own("client-tls", Part::Certificates.name(cluster), &keys);
        Some(match &tls.secret_name {
            Some(name) => Self { secret: name.0.clone(), is_provided: true, ..own },
            None => own,
        })
    }

    pub fn superusers(cluster: &Cluster) -> Option<Self> {
        Some(Self::provided("superusers", cluster.spec.clients.superusers.as_ref()?))
    }

    pub fn sasl_users(cluster: &Cluster) -> Option<Self> {
        Some(Self::provided("sasl-users", cluster.spec.clients.sasl_users.as_ref()?))
    }

    pub fn all(cluster: &Cluster) -> impl Iterator<Item = Self> {
        let always = [Self::peer_tls, Self::clock_key, Self::admin_token];
        let on_request = [Self::client_tls, Self::superusers, Self::sasl_users];
        let always = always.into_iter().map(|mount| mount(cluster));
        always.chain(on_request.into_iter().filter_map(|mount| mount(cluster)))
    }

    /// Where a container finds the one key, or the folder of several.
    pub fn path(&self) -> String {
        match self.keys.as_slice() {
            [key] => format!("{}/{key}", folder(self.volume)),
            _ => folder(self.volume),
        }
    }

    fn own(volume: &'static str, secret: String, keys: &[&str]) -> Self {
        let keys = keys.iter().map(ToString::to_string).collect();
        Self { volume, secret, keys, is_provided: false }
    }

    fn provided(volume: &'static str, source: &SecretKey) -> Self {
        Self {
            is_provided: true,
            ..Self::own(volume, source.secret_name.0.clone(), &[&source.key])
        }
    }
}

pub fn folder(volume: &str) -> String {
    format!("/mnt/{volume}")
}
