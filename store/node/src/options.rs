//! The command line of `truekeeper node`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;
use truekeeper_core::MAX_SHARDS;
use truekeeper_wire::MAX_FRAME;

use crate::port::{ClientAuth, Word};

/// With what the gateway adds, a write this large still fits in one log entry.
const LARGEST_FRAME: i64 = 8 << 20;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// This node's position in --peers, counted from 0
    #[arg(long)]
    pub index: u16,
    /// Every node, this one included, in the same order on all
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', required = true)]
    pub peers: Vec<String>,
    /// Where to listen for other nodes
    #[arg(long, value_name = "ADDRESS")]
    pub peer_listen: SocketAddr,
    /// The folder for the log and snapshots
    #[arg(long, value_name = "DIR")]
    pub data_dir: PathBuf,
    /// The folder shared with the sidecar
    #[arg(long, value_name = "DIR")]
    pub run_dir: PathBuf,
    /// The folder with ca.crt, tls.crt and tls.key, by which nodes know each other
    #[arg(long, value_name = "DIR")]
    pub tls_dir: PathBuf,
    /// The number of shards, fixed when the cluster is formed [default: 4]
    #[arg(long, value_parser = value_parser!(u16).range(1..=i64::from(MAX_SHARDS)))]
    pub shards: Option<u16>,
    /// A path whose children are spread over the shards, fixed when the cluster is formed
    #[arg(long, value_name = "PATTERN")]
    pub spread: Vec<String>,
    /// Stop serving while the time is more uncertain than this
    #[arg(long, value_name = "DURATION", default_value = "250ms", value_parser = truetime::parse_duration)]
    pub max_uncertainty: Duration,
    /// How long old versions stay readable, as far as --history-mib allows
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = truetime::parse_duration)]
    pub history: Duration,
    /// The memory for old versions, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 32, value_parser = value_parser!(u32).range(1..))]
    pub history_mib: u32,
    /// Refuse to let the tree grow past this many MiB [default: half of the memory limit]
    #[arg(long, value_name = "MIB")]
    pub max_tree_mib: Option<u32>,
    #[command(flatten)]
    pub clients: ClientOptions,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "ZooKeeper clients")]
pub struct ClientOptions {
    /// Where to listen for clients
    #[arg(long, value_name = "ADDRESS", required_unless_present = "secure_client_listen")]
    pub client_listen: Option<SocketAddr>,
    /// Where to listen for clients that use TLS
    #[arg(long, value_name = "ADDRESS", requires = "client_tls_dir")]
    pub secure_client_listen: Option<SocketAddr>,
    /// The folder with tls.crt, tls.key and, to verify clients, ca.crt; read again when it changes
    #[arg(long, value_name = "DIR", requires = "secure_client_listen")]
    pub client_tls_dir: Option<PathBuf>,
    /// Whether TLS clients show a certificate [default: need if there is a ca.crt, else none]
    #[arg(long, requires = "client_tls_dir")]
    pub client_auth: Option<ClientAuth>,
    /// Identities that pass every ACL, one a line: digest:USER:HASH, sasl:USER or x509:SUBJECT
    #[arg(long, value_name = "FILE")]
    pub superuser_file: Option<PathBuf>,
    /// The users of SASL DIGEST-MD5, one USER:PASSWORD a line
    #[arg(long, value_name = "FILE")]
    pub sasl_users_file: Option<PathBuf>,
    /// Serve only superusers and clients with a sasl or x509 identity
    #[arg(long)]
    pub require_auth: bool,
    /// Refuse writes past the hard limits under /zookeeper/quota
    #[arg(long)]
    pub enforce_quota: bool,
    /// The largest request, as ZooKeeper's jute.maxbuffer
    #[arg(long, value_name = "BYTES", default_value_t = MAX_FRAME as u32)]
    #[arg(value_parser = value_parser!(u32).range(1024..=LARGEST_FRAME))]
    pub max_frame: u32,
    /// The most connections from one address
    #[arg(long, value_name = "COUNT", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    pub max_connections_per_address: u32,
    /// The four-letter words to answer
    #[arg(long, value_name = "WORD,...", value_delimiter = ',')]
    #[arg(default_value = "ruok,isro,srvr,mntr,conf,envi,wchs")]
    pub four_letter_words: Vec<Word>,
}
