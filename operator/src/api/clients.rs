//! How clients connect, and what they may do.

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ObjectName;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Clients {
    /// Serves the ZooKeeper protocol without TLS on port 2181, and admits clients to plain HTTP on
    /// port 8080. Turning it off needs `tls`.
    pub plaintext: bool,
    /// Serves the ZooKeeper protocol under TLS on port 2281.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// Identities that pass every ACL, one a line: `digest:USER:BASE64SHA1`, `sasl:USER` or
    /// `x509:SUBJECT`. An edit of the Secret needs no restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superusers: Option<SecretKey>,
    /// Who may log in by SASL DIGEST-MD5, one `USER:PASSWORD` a line. An edit of the Secret needs
    /// no restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sasl_users: Option<SecretKey>,
    /// Serves only connections that have a sasl or x509 identity, or are a superuser.
    pub require_auth: bool,
    /// Refuses a write that would exceed a hard quota.
    pub enforce_quota: bool,
    /// The largest request in bytes, as ZooKeeper's `jute.maxbuffer`. Left out, it is 1048575.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1024, max = 8_388_608))]
    pub max_frame_bytes: Option<i32>,
    /// The four-letter words to answer. Left out, they are all but `stat` and `cons`, which list
    /// clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    #[schemars(inner(regex(pattern = "^(ruok|isro|srvr|mntr|conf|envi|wchs|stat|cons)$")))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub four_letter_words: Option<Vec<String>>,
    /// Who may reach the ZooKeeper and HTTP ports, as in a NetworkPolicy's `from`. Left out,
    /// anyone may. A change needs no restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub allow_from: Option<Vec<NetworkPolicyPeer>>,
}

impl Default for Clients {
    fn default() -> Self {
        Self {
            plaintext: true,
            tls: None,
            superusers: None,
            sasl_users: None,
            require_auth: false,
            enforce_quota: false,
            max_frame_bytes: None,
            four_letter_words: None,
            allow_from: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A Secret with `tls.crt`, `tls.key` and, to verify clients, `ca.crt`. A renewal needs no
    /// restart. Left out, nodes show the cluster's own certificate, whose CA is `ca.crt` in the
    /// Secret NAME-tls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<ObjectName>,
    /// Whether a client must (Need) or may (Want) show a certificate from `ca.crt`, or is not asked
    /// for one (None). Left out, it is Need with `secretName` and None without.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_auth: Option<ClientAuth>,
}

impl Tls {
    pub fn client_auth(&self) -> ClientAuth {
        let default = if self.secret_name.is_some() { ClientAuth::Need } else { ClientAuth::None };
        self.client_auth.unwrap_or(default)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ClientAuth {
    None,
    Want,
    Need,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretKey {
    /// A Secret in the Cluster's namespace.
    pub secret_name: ObjectName,
    /// The key in that Secret.
    #[schemars(length(max = 253), regex(pattern = "^[-._a-zA-Z0-9]+$"))]
    pub key: String,
}
