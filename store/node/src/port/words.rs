//! The four-letter words, in the forms that ZooKeeper's monitoring tools parse.

use std::fmt::Write;
use std::time::{Instant, UNIX_EPOCH};

use clap::ValueEnum;
use truekeeper_core::{
    ConnectionReport, Latency, SESSION_TIMEOUT_MILLIS, ShardReport, TICK, Traffic,
};
use truekeeper_raft::GroupStatus;
use truekeeper_wire::opcode;

use crate::{Node, Options};

const VERSION: &str = concat!("3.9.5-truekeeper-", env!("CARGO_PKG_VERSION"));
/// Tools parse a build date after the version. A reproducible build has none.
const BUILT: &str = "built on 01/01/1970 00:00 UTC";
const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Word {
    Ruok,
    Isro,
    Srvr,
    Mntr,
    Conf,
    Envi,
    Wchs,
    Stat,
    Cons,
}

/// `None` if the bytes are the length of a frame.
pub(super) fn answer(first: [u8; 4], node: Option<&Node>, options: &Options) -> Option<String> {
    let text = str::from_utf8(&first).ok().filter(|_| first.iter().all(u8::is_ascii_lowercase))?;
    let Some(word) = Word::from_str(text, false)
        .ok()
        .filter(|word| options.clients.four_letter_words.contains(word))
    else {
        return Some(format!("{text} is not executed because it is not in the whitelist.\n"));
    };
    Some(match (word, node.and_then(|node| Facts::gather(node, options))) {
        (Word::Ruok, _) => "imok".into(),
        (Word::Envi, _) => format!(
            "Environment:\nzookeeper.version={VERSION}, {BUILT}\nos.name=Linux\nos.arch={}\n",
            std::env::consts::ARCH
        ),
        (Word::Isro, None) => "null".into(),
        (_, None) => NOT_SERVING.into(),
        (Word::Isro, Some(_)) => "rw".into(),
        (Word::Conf, Some(_)) => configuration(options),
        (Word::Srvr, Some(facts)) => facts.server(""),
        (Word::Stat, Some(facts)) => facts.server(&format!("Clients:\n{}", facts.clients(false))),
        (Word::Cons, Some(facts)) => facts.clients(true),
        (Word::Mntr, Some(facts)) => facts.monitor(),
        (Word::Wchs, Some(facts)) => {
            let watching = facts.connections.iter().filter(|client| client.watches > 0).count();
            format!(
                "{watching} connections watching {} paths\nTotal watches:{}\n",
                facts.watched_paths,
                facts.watches()
            )
        }
    })
}

fn configuration(options: &Options) -> String {
    let clients = &options.clients;
    let ports =
        [("clientPort", clients.client_listen), ("secureClientPort", clients.secure_client_listen)];
    let mut text = String::new();
    for (key, address) in ports {
        let _ = writeln!(text, "{key}={}", address.map_or(-1, |address| address.port().into()));
    }
    let _ = write!(
        text,
        "dataDir={folder}\ndataLogDir={folder}\ntickTime={}\nmaxClientCnxns={}\nminSessionTimeout={}\n\
         maxSessionTimeout={}\nserverId={}\n",
        TICK.as_millis(),
        clients.max_connections_per_address,
        SESSION_TIMEOUT_MILLIS.start(),
        SESSION_TIMEOUT_MILLIS.end(),
        options.index + 1,
        folder = options.data_dir.display(),
    );
    text
}

struct Facts {
    /// Shard 0, if this node leads it. Tools expect one leader.
    led: Option<GroupStatus>,
    shards: Vec<ShardReport>,
    connections: Vec<ConnectionReport>,
    watched_paths: usize,
    traffic: Traffic,
    uptime_millis: u128,
}

impl Facts {
    /// `None` while the node does not serve.
    fn gather(node: &Node, options: &Options) -> Option<Self> {
        let groups = node.replication().status();
        node.obstacle().is_none().then(|| {
            let mut core = node.core.borrow_mut();
            Self {
                led: groups.into_iter().next().filter(|first| first.leader == Some(options.index)),
                traffic: core.traffic().clone(),
                shards: core.shards().collect(),
                connections: core.connections().collect(),
                watched_paths: core.watched_paths(),
                uptime_millis: node.started.elapsed().as_millis(),
            }
        })
    }

    fn mode(&self) -> &'static str {
        if self.led.is_some() { "leader" } else { "follower" }
    }

    fn total(&self, count: fn(&ShardReport) -> u64) -> u64 {
        self.shards.iter().map(count).sum()
    }

    fn watches(&self) -> usize {
        self.connections.iter().map(|client| client.watches).sum()
    }

    fn outstanding(&self) -> usize {
        self.connections.iter().map(|client| client.queued).sum()
    }

    fn server(&self, clients: &str) -> String {
        let (min, mean, max) = millis(&self.traffic.latency);
        format!(
            "Zookeeper version: {VERSION}, {BUILT}\n{clients}Latency min/avg/max: {min}/{mean:.4}/{max}\nReceived: {}\n\
             Sent: {}\nConnections: {}\nOutstanding: {}\nZxid: {:#x}\nMode: {}\nNode count: {}\n",
            self.traffic.received,
            self.traffic.sent,
            self.connections.len(),
            self.outstanding(),
            self.shards.iter().map(|shard| shard.last.zxid()).max().unwrap_or_default(),
            self.mode(),
            self.total(|shard| shard.totals.znodes),
        )
    }

    fn clients(&self, with_sessions: bool) -> String {
        let line = |client: &ConnectionReport| {
            let ConnectionReport { address, queued, received, sent, .. } = client;
            let session = if with_sessions { session_pairs(client) } else { None };
            format!(
                " /{address}[1](queued={queued},recved={received},sent={sent}{})\n",
                session.unwrap_or_default()
            )
        };
        self.connections.iter().map(line).collect::<String>() + "\n"
    }

    fn monitor(&self) -> String {
        let mut text = String::new();
        let mut line = |key: &str, value: &dyn std::fmt::Display| {
            let _ = writeln!(text, "zk_{key}\t{value}");
        };
        let (min, mean, max) = millis(&self.traffic.latency);
        line("version", &format!("{VERSION}, {BUILT}"));
        line("server_state", &self.mode());
        line("avg_latency", &format!("{mean:.4}"));
        line("min_latency", &min);
        line("max_latency", &max);
        line("packets_received", &self.traffic.received);
        line("packets_sent", &self.traffic.sent);
        line("num_alive_connections", &self.connections.len());
        line("outstanding_requests", &self.outstanding());
        line("znode_count", &self.total(|shard| shard.totals.znodes));
        line("watch_count", &self.watches());
        line("ephemerals_count", &self.total(|shard| shard.totals.ephemerals));
        line("approximate_data_size", &self.total(|shard| shard.totals.bytes));
        line("global_sessions", &self.total(|shard| shard.sessions as u64));
        line("uptime", &self.uptime_millis);
        if let Ok(open) = std::fs::read_dir("/proc/self/fd") {
            line("open_file_descriptor_count", &open.count());
        }
        if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
            line("max_file_descriptor_count", &limit);
        }
        if let Some(shard) = &self.led {
            let followers =
                || shard.replicas.iter().filter(|replica| Some(replica.index) != shard.leader);
            line("learners", &followers().filter(|replica| replica.caught_up).count());
            line(
                "synced_followers",
                &followers().filter(|replica| replica.caught_up && replica.voter).count(),
            );
            // A sync is never queued at the leader.
            line("pending_syncs", &0);
        }
        text
    }
}

/// The least, the mean and the most.
fn millis(latency: &Latency) -> (u128, f64, u128) {
    let mean = latency.total.as_secs_f64() * 1e3 / latency.count.max(1) as f64;
    (latency.min.as_millis(), mean, latency.max.as_millis())
}

/// Go's parser needs every pair, in this order, with whole numbers.
fn session_pairs(client: &ConnectionReport) -> Option<String> {
    let (id, timeout) = client.session?;
    let unix_millis = |at: Instant| {
        UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(at.elapsed()).as_millis()
    };
    let (xid, opcode) = client.last_request.unwrap_or((-1, 0));
    let operation = match opcode {
        0 => "SESS",
        opcode::CREATE | opcode::CREATE2 | opcode::CREATE_CONTAINER | opcode::CREATE_TTL => "CREA",
        opcode::DELETE => "DELE",
        opcode::EXISTS => "EXIS",
        opcode::GET_DATA => "GETD",
        opcode::SET_DATA => "SETD",
        opcode::GET_CHILDREN | opcode::GET_CHILDREN2 => "GETC",
        opcode::MULTI => "MULT",
        opcode::SYNC => "SYNC",
        _ => "NA",
    };
    let (last, left) =
        client.latency.last.map_or((0, 0), |(took, at)| (took.as_millis(), unix_millis(at)));
    let (min, mean, max) = millis(&client.latency);
    Some(format!(
        ",sid={id},lop={operation},est={},to={},lcxid={:#x},lzxid={:#x},lresp={left},llat={last},\
         minlat={min},avglat={mean:.0},maxlat={max}",
        unix_millis(client.opened),
        timeout.as_millis(),
        i64::from(xid),
        client.last_zxid.zxid(),
    ))
}
