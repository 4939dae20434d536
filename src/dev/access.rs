//! The flags that say who may use the ZooKeeper port, and how much. Every node gets the same.

use std::path::{self, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};

use super::process::Process;

#[derive(clap::Args)]
#[command(next_help_heading = "Security and limits")]
pub struct Access {
    /// Also serve ZooKeeper clients under TLS; node I listens on this plus I
    #[arg(long, value_name = "PORT", requires = "client_tls_dir")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub secure_port: Option<u16>,
    /// The secure port's tls.crt and tls.key, and a ca.crt to verify clients
    #[arg(long, value_name = "DIR", requires = "secure_port", value_parser = absolute_path())]
    client_tls_dir: Option<PathBuf>,
    /// Whether the secure port asks for a certificate [default: need if ca.crt exists, else none]
    #[arg(long, value_name = "MODE", requires = "secure_port")]
    #[arg(value_parser = ["none", "want", "need"])]
    client_auth: Option<String>,
    /// Identities that pass every ACL, one a line: digest:USER:BASE64SHA1, sasl:USER or x509:SUBJECT
    #[arg(long, value_name = "FILE", value_parser = absolute_path())]
    superuser_file: Option<PathBuf>,
    /// Who may log in with SASL DIGEST-MD5, one USER:PASSWORD a line
    #[arg(long, value_name = "FILE", value_parser = absolute_path())]
    sasl_users_file: Option<PathBuf>,
    /// Serve only superusers and connections with a sasl or x509 identity
    #[arg(long)]
    require_auth: bool,
    /// Refuse writes that would pass a hard quota
    #[arg(long)]
    enforce_quota: bool,
    /// The largest request that a client may send [default: 1048575]
    #[arg(long, value_name = "BYTES")]
    max_frame: Option<u32>,
    /// The most connections from one address [default: 10000]
    #[arg(long, value_name = "COUNT")]
    max_connections_per_address: Option<u32>,
    /// Refuse to let the tree grow past this many MiB [default: half of the machine's memory]
    #[arg(long, value_name = "MIB")]
    max_tree_mib: Option<u32>,
    /// The memory for old versions, in MiB [default: 32]
    #[arg(long, value_name = "MIB")]
    history_mib: Option<u32>,
    /// The four-letter words to answer [default: ruok,isro,srvr,mntr,conf,envi,wchs]
    #[arg(long, value_name = "WORD,...")]
    four_letter_words: Option<String>,
}

/// A node runs in a folder of its own. Links stay links, so that replacing one still reloads.
fn absolute_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(path::absolute)
}

impl Access {
    pub fn pass_to<'a>(&self, node: &'a mut Process) -> &'a mut Process {
        node.flag("client-tls-dir", &self.client_tls_dir)
            .flag("client-auth", &self.client_auth)
            .flag("superuser-file", &self.superuser_file)
            .flag("sasl-users-file", &self.sasl_users_file)
            .switch("require-auth", self.require_auth)
            .switch("enforce-quota", self.enforce_quota)
            .flag("max-frame", self.max_frame.map(|bytes| bytes.to_string()))
            .flag(
                "max-connections-per-address",
                self.max_connections_per_address.map(|count| count.to_string()),
            )
            .flag("max-tree-mib", self.max_tree_mib.map(|mib| mib.to_string()))
            .flag("history-mib", self.history_mib.map(|mib| mib.to_string()))
            .flag("four-letter-words", &self.four_letter_words)
    }
}
