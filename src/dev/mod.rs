//! `truekeeper dev`: a real cluster on loopback, in which each node and each sidecar is a process.
//!
//! Invariants:
//! - No child outlives `dev`, however `dev` ends.
//! - A child that dies before the cluster first serves ends `dev`, since a restart would most
//!   likely fail in the same way. After that, a dead child is restarted.

mod access;
mod folder;
mod ports;
mod process;
mod readiness;
mod supervisor;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;

use access::Access;
use folder::Folder;
use ports::Ports;
use process::{Process, Role};
use supervisor::Supervisor;

#[derive(clap::Args)]
pub struct Options {
    /// How many nodes to run: 1, 3 or 5 [default: as many as the folder has, or 3]
    #[arg(long, value_parser = node_count)]
    nodes: Option<u16>,
    /// How many shards a new cluster has [default: 4]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=256))]
    shards: Option<u16>,
    /// Where the cluster keeps its data, logs and secrets
    #[arg(long, value_name = "DIR", default_value = "truekeeper-data")]
    data_dir: PathBuf,
    /// The ZooKeeper port of node 0; node I listens on this plus I
    #[arg(long, default_value_t = 2181, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// The HTTP port of node 0's sidecar; sidecar I listens on this plus I
    #[arg(long, value_name = "PORT", default_value_t = 8080)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    http_port: u16,
    /// Take the time from this NTP server in place of the cluster's own clock (repeatable)
    #[arg(long, value_name = "HOST[:PORT]")]
    ntp: Vec<String>,
    /// Widen each end of the time interval, to show what commit wait costs
    #[arg(long, value_name = "DURATION", value_parser = duration_text)]
    extra_uncertainty: Option<String>,
    /// Stop serving while the time is less certain than this [default: 250ms]
    #[arg(long, value_name = "DURATION", value_parser = duration_text)]
    max_uncertainty: Option<String>,
    /// In a new cluster, place each child of a matching znode by hash (repeatable)
    #[arg(long, value_name = "PATTERN")]
    spread: Vec<String>,
    #[command(flatten)]
    access: Access,
}

fn node_count(text: &str) -> anyhow::Result<u16> {
    text.parse().ok().filter(|count| [1, 3, 5].contains(count)).context("choose 1, 3 or 5")
}

/// Checks a duration that goes to the children as it was written.
fn duration_text(text: &str) -> Result<String, truetime::DurationError> {
    truetime::parse_duration(text).map(|_| text.to_owned())
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(options: Options, log_filter: &str) -> anyhow::Result<()> {
    let folder = Folder::lock(&options.data_dir)?;
    let nodes = folder.node_count(options.nodes)?;
    let ports = Ports::claim(nodes, options.port, options.http_port, options.access.secure_port)?;
    folder.prepare(nodes)?;

    let mut processes = Vec::new();
    for index in 0..usize::from(nodes) {
        for role in [Role::Sidecar, Role::Node] {
            let mut process = Process::new(role, index, &folder)?;
            process.flag("log", [log_filter]);
            configure(&mut process, &options, &folder, &ports);
            processes.push(process);
        }
    }
    let serving = async {
        readiness::wait(&ports.http).await?;
        announce(&folder, &ports)
    };
    Supervisor::new(processes)?.run(serving).await
}

/// A flag that the user left out stays out: a formed cluster keeps its own shards and spread.
fn configure(process: &mut Process, options: &Options, folder: &Folder, ports: &Ports) {
    let index = process.index;
    let peers = joined(&ports.peer);
    process
        .flag("index", [index.to_string()])
        .flag("run-dir", [folder::RUN_DIR])
        .flag("max-uncertainty", &options.max_uncertainty);
    match process.role {
        Role::Node => options
            .access
            .pass_to(process)
            .flag("peers", [peers])
            .flag("peer-listen", [ports.peer[index].to_string()])
            .flag("client-listen", [ports.client[index].to_string()])
            .flag("secure-client-listen", ports.secure.get(index).map(ToString::to_string))
            .flag("data-dir", [folder.node(index).join("data")])
            .flag("tls-dir", [folder.tls()])
            .flag("shards", options.shards.map(|shards| shards.to_string()))
            .flag("spread", &options.spread),
        Role::Sidecar => process
            .flag("state-dir", [folder.node(index).join("clock")])
            .flag("http-listen", [ports.http[index].to_string()])
            .flag("admin-token-file", [folder.admin_token()])
            .flag("clock-peers", [peers])
            .flag("clock-listen", [ports.peer[index].to_string()])
            .flag("clock-key-file", [folder.clock_key()])
            .flag("ntp", &options.ntp)
            .flag("extra-uncertainty", &options.extra_uncertainty),
    };
}

fn announce(folder: &Folder, ports: &Ports) -> anyhow::Result<()> {
    let (clients, http) = (joined(&ports.client), ports.http[0]);
    let secure = match joined(&ports.secure) {
        none if none.is_empty() => none,
        addresses => format!(", under TLS at {addresses}"),
    };
    let text = format!(
        "ready: ZooKeeper clients at {clients}{secure}, HTTP at http://{http}; \
         try `truekeeper status --server http://{http}`\n\
         Data and logs are in {}. Ctrl-C stops the cluster.\n",
        folder.root().display()
    );
    std::io::stdout().write_all(text.as_bytes()).context("cannot write to standard output")
}

fn joined(addresses: &[SocketAddr]) -> String {
    addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}
