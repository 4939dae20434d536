//! Three nodes with their sidecars, each pair in a network namespace of its own.
//!
//! The test's own namespace routes between them, and is where the clients are. So a partition
//! drops packets in silence, and never cuts a client off from its node.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::time::sleep;
use truekeeper_tls::{CA_FILE, CERTIFICATE_FILE, KEY_FILE};

pub const NODES: usize = 3;
pub const SHARDS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Sidecar,
    Node,
}

pub const ROLES: [Role; 2] = [Role::Sidecar, Role::Node];

pub struct Lab {
    pub folder: PathBuf,
    binary: PathBuf,
    /// `None` for one that the test has ended.
    processes: [[Option<Child>; 2]; NODES],
    cuts: Vec<String>,
    http: reqwest::Client,
}

/// Runs the calling test again as the first process of new namespaces. When that ends, however it
/// does, the kernel removes every process, interface and mount that it made.
pub fn run(test: impl AsyncFnOnce(&mut Lab)) {
    if std::process::id() != 1 {
        let name = thread::current().name().expect("a test has a name").to_owned();
        let status = Command::new("unshare")
            .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
            .arg(env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "--quiet", "--exact", &name])
            .status();
        return assert!(status.expect("util-linux has unshare").success());
    }
    let mut lab = Lab::new();
    println!("data and logs are in {}", lab.folder.display());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        lab.heal().await;
        test(&mut lab).await;
    });
    for node in 0..NODES {
        ROLES.into_iter().for_each(|role| lab.end(node, role, Signal::KILL));
    }
    fs::remove_dir_all(&lab.folder).unwrap();
}

fn address(node: usize) -> String {
    format!("10.0.{node}.2")
}

fn addresses(nodes: impl Iterator<Item = usize>, port: u16) -> String {
    Vec::from_iter(nodes.map(|node| format!("{}:{port}", address(node)))).join(",")
}

/// A connection string.
pub fn hosts(nodes: impl Iterator<Item = usize>) -> String {
    addresses(nodes, 2181)
}

fn system(line: &str) {
    let words = Vec::from_iter(line.split(' '));
    let status = Command::new(words[0]).args(&words[1..]).status();
    assert!(status.is_ok_and(|status| status.success()), "`{line}` failed");
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(POLL).await;
    }
}

impl Lab {
    fn new() -> Self {
        // `ip` keeps the namespaces' names there.
        system("mount -t tmpfs tmpfs /run");
        fs::write("/proc/sys/net/ipv4/ip_forward", "1").unwrap();
        for node in 0..NODES {
            let (inside, router) = (format!("ip -n node{node}"), format!("10.0.{node}.1"));
            system(&format!("ip netns add node{node}"));
            system(&format!("ip link add name to{node} type veth peer name eth netns node{node}"));
            system(&format!("ip address add {router}/24 dev to{node}"));
            system(&format!("ip link set to{node} up"));
            system(&format!("{inside} address add {}/24 dev eth", address(node)));
            system(&format!("{inside} link set eth up"));
            system(&format!("{inside} link set lo up"));
            system(&format!("{inside} route add default via {router}"));
        }
        let folder = tempfile::tempdir().unwrap().keep();
        let issued = truekeeper_tls::issue(&[]).unwrap();
        for (name, content) in [
            (CA_FILE, issued.ca_certificate),
            (CERTIFICATE_FILE, issued.certificate),
            (KEY_FILE, issued.key),
            ("clock-key", truekeeper_tls::random_secret().unwrap()),
        ] {
            fs::write(folder.join(name), content).unwrap();
        }
        let binary = env::var("TRUEKEEPER_BINARY");
        let binary = binary.as_deref().unwrap_or(env!("CARGO_BIN_EXE_truekeeper"));
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(2));
        Self {
            folder,
            binary: fs::canonicalize(binary).expect("the binary exists"),
            processes: Default::default(),
            cuts: Vec::new(),
            http: http.build().unwrap(),
        }
    }

    pub fn home(&self, node: usize) -> PathBuf {
        self.folder.join(format!("node-{node}"))
    }

    /// Does nothing if it runs.
    pub fn start(&mut self, node: usize, role: Role) {
        if self.processes[node][role as usize].is_some() {
            return;
        }
        let (home, own, peers) = (self.home(node), address(node), addresses(0..NODES, 2888));
        let flags = match role {
            Role::Node => format!(
                "node --peers={peers} --peer-listen={own}:2888 --client-listen={own}:2181 \
                 --data-dir=data --tls-dir=.. --shards={SHARDS}"
            ),
            Role::Sidecar => format!(
                "sidecar --clock-peers={peers} --clock-listen={own}:2888 \
                 --clock-key-file=../clock-key --state-dir=clock --http-listen={own}:8080"
            ),
        };
        fs::create_dir_all(home.join("run")).unwrap();
        let log = home.join(format!("{role:?}.log").to_lowercase());
        let log = File::options().append(true).create(true).open(log).unwrap();
        let process = Command::new("nsenter")
            .arg(format!("--net=/run/netns/node{node}"))
            .arg(&self.binary)
            .args(flags.split(' '))
            .args(["--run-dir=run", &format!("--index={node}")])
            .current_dir(home)
            .stderr(log)
            // An orphaned group with a frozen member gets SIGHUP, which a background run could cause.
            .process_group(0)
            .spawn();
        self.processes[node][role as usize] = Some(process.unwrap());
    }

    /// Fails if the process has ended by itself.
    pub fn signal(&mut self, node: usize, role: Role, signal: Signal) {
        if let Some(process) = &mut self.processes[node][role as usize] {
            assert_eq!(process.try_wait().unwrap(), None, "{role:?} {node} has ended");
            kill_process(Pid::from_child(process), signal).unwrap();
        }
    }

    pub fn end(&mut self, node: usize, role: Role, signal: Signal) {
        self.signal(node, role, signal);
        if let Some(mut process) = self.processes[node][role as usize].take() {
            kill_process(Pid::from_child(&process), Signal::CONT).unwrap();
            process.wait().unwrap();
        }
    }

    /// Drops the packets that go one way.
    pub fn cut(&mut self, from: usize, to: usize) {
        let rule = format!("from {} to {} blackhole", address(from), address(to));
        if from != to && !self.cuts.contains(&rule) {
            system(&format!("ip rule add {rule}"));
            self.cuts.push(rule);
        }
    }

    /// Undoes every fault, and waits until each node serves and finds all replicas caught up.
    pub async fn heal(&mut self) {
        self.cuts.drain(..).for_each(|rule| system(&format!("ip rule delete {rule}")));
        let is_whole = async || {
            for (node, role) in (0..NODES).flat_map(|node| ROLES.map(|role| (node, role))) {
                self.signal(node, role, Signal::CONT);
                self.start(node, role);
            }
            for node in 0..NODES {
                let status = self.json(node, "/v1/status").await;
                if status["serving"] != true || status["degraded"] != false {
                    return false;
                }
            }
            true
        };
        until("the cluster is whole", is_whole).await;
    }

    async fn get(&self, node: usize, path: &str) -> Option<String> {
        let request = self.http.get(format!("http://{}:8080{path}", address(node)));
        request.send().await.ok()?.text().await.ok()
    }

    /// Null if there is no answer.
    pub async fn json(&self, node: usize, path: &str) -> Value {
        let body = self.get(node, path).await;
        body.and_then(|body| serde_json::from_str(&body).ok()).unwrap_or_default()
    }

    /// How many shares of transactions hold locks, as this node's replicas have it.
    pub async fn prepared(&self, node: usize) -> Option<u32> {
        let metrics = self.get(node, "/metrics").await?;
        let name = "truekeeper_prepared_transactions ";
        metrics.lines().find_map(|line| line.strip_prefix(name))?.parse().ok()
    }

    pub async fn until_nothing_is_prepared(&self) {
        for node in 0..NODES {
            until("all transactions end", async || self.prepared(node).await == Some(0)).await;
        }
    }

    /// A top-level path on this shard.
    pub async fn path_on(&self, shard: usize, prefix: &str) -> String {
        for path in (0..200).map(|number| format!("/{prefix}-{number}")) {
            if self.json(0, &format!("/v1/where{path}")).await["shard"] == shard {
                return path;
            }
        }
        panic!("no path is on shard {shard}");
    }
}
