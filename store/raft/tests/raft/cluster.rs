//! Nodes in memory that a test can start, crash and watch.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use tokio::task::{JoinHandle, LocalSet, spawn_local};
use tokio::time::{Instant, sleep};
use tracing_subscriber::EnvFilter;
use truekeeper_raft::memory::{MemoryDisk, MemoryNetwork};
use truekeeper_raft::{Config, Error, Formed, GroupId, NodeIndex, Replication, Retention};

use crate::ledger::Ledger;

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
/// Small, so that a few hundred entries roll segments over, leave the cache and cause snapshots.
pub const RETENTION: Retention =
    Retention { segment_bytes: 16 << 10, snapshot_after_bytes: 24 << 10, cache_bytes: 2 << 10 };

pub fn run<T>(paused: bool, test: impl Future<Output = T>) -> T {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "off".into());
    _ = tracing_subscriber::fmt().with_env_filter(filter).with_test_writer().try_init();
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    LocalSet::new().block_on(&runtime.enable_all().start_paused(paused).build().unwrap(), test)
}

pub fn simulate<T>(test: impl Future<Output = T>) -> T {
    run(true, test)
}

/// Returns how long it took.
pub async fn until(what: &str, mut holds: impl FnMut() -> bool) -> Duration {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < 30 * SECOND, "gave up waiting until {what}");
        sleep(MILLISECOND).await;
    }
    began.elapsed()
}

pub fn address(node: NodeIndex) -> String {
    format!("node-{node}:2888")
}

pub struct Node {
    pub disk: MemoryDisk,
    pub charter: Bytes,
    pub ledger: Rc<Ledger>,
    started: Rc<OnceCell<Result<(Bytes, Replication), Error>>>,
    process: Option<JoinHandle<()>>,
}

pub struct Cluster {
    pub network: MemoryNetwork,
    pub groups: GroupId,
    pub retention: Retention,
    nodes: Vec<Node>,
    /// The source of seeds and of distinct payloads.
    counter: Cell<u64>,
}

impl Cluster {
    pub fn new(nodes: NodeIndex, groups: GroupId, seed: u64) -> Self {
        let node = |_| Node {
            disk: MemoryDisk::default(),
            charter: "charter".into(),
            ledger: Ledger::new(groups),
            started: Rc::default(),
            process: None,
        };
        let (network, nodes) = (MemoryNetwork::default(), (0..nodes).map(node).collect());
        network.set_latency(MILLISECOND);
        Self { network, groups, retention: RETENTION, nodes, counter: Cell::new(seed << 32) }
    }

    pub async fn formed(nodes: NodeIndex, groups: GroupId) -> Self {
        let mut cluster = Self::new(nodes, groups, 0);
        cluster.start_all();
        cluster.settle().await;
        cluster
    }

    pub fn indexes(&self) -> std::ops::Range<NodeIndex> {
        0..self.nodes.len() as NodeIndex
    }

    pub fn node(&self, index: NodeIndex) -> &Node {
        &self.nodes[usize::from(index)]
    }

    pub fn node_mut(&mut self, index: NodeIndex) -> &mut Node {
        &mut self.nodes[usize::from(index)]
    }

    pub fn start_all(&mut self) {
        for index in self.indexes() {
            if self.node(index).process.is_none() {
                self.start(index);
            }
        }
    }

    pub fn start(&mut self, index: NodeIndex) {
        let peers = self.indexes().map(address).collect();
        let config = Config {
            seed: self.next(),
            retention: self.retention.clone(),
            ..Config::new(index, peers, self.node(index).charter.clone())
        };
        let (port, groups) = (self.network.bind(&address(index)), self.groups);
        let node = self.node_mut(index);
        (node.ledger, node.started) = (Ledger::new(groups), Rc::default());
        node.disk.set_sync_time(2 * MILLISECOND);
        let (disk, ledger, started) =
            (node.disk.clone(), node.ledger.clone(), node.started.clone());
        let starting = async move {
            let formed = Formed::open(config, port, disk).await?;
            Ok((formed.charter().clone(), formed.start(groups, ledger).await?))
        };
        let process = LocalSet::new();
        process.spawn_local(async move { _ = started.set(starting.await) });
        node.process = Some(spawn_local(process));
    }

    /// Ends the process. What it wrote stays readable, synced or not.
    pub async fn kill(&mut self, index: NodeIndex) {
        let node = self.node_mut(index);
        node.started = Rc::default();
        if let Some(process) = node.process.take() {
            process.abort();
            _ = process.await;
        }
    }

    pub async fn cut_power(&mut self, index: NodeIndex) {
        self.kill(index).await;
        self.node(index).disk.crash(self.next());
    }

    pub async fn wipe(&mut self, index: NodeIndex) {
        self.kill(index).await;
        self.node_mut(index).disk = MemoryDisk::default();
    }

    pub fn isolate(&self, index: NodeIndex) {
        self.indexes().for_each(|other| self.network.partition(&address(index), &address(other)));
    }

    pub fn has_started(&self, index: NodeIndex) -> bool {
        self.node(index).started.get().is_some()
    }

    /// The charter that the node runs with, or why it did not start.
    pub async fn outcome(&self, index: NodeIndex) -> Result<Bytes, Error> {
        until("the node starts or fails", || self.has_started(index)).await;
        self.node(index).started.get().unwrap().clone().map(|(charter, _)| charter)
    }

    pub fn handle(&self, index: NodeIndex) -> &Replication {
        &self.node(index).started.get().expect("the node runs").as_ref().unwrap().1
    }

    pub fn running(&self) -> impl Iterator<Item = NodeIndex> {
        self.indexes().filter(|&index| self.has_started(index))
    }

    /// The running node that believes that it leads the highest term.
    pub fn leader(&self, group: GroupId) -> Option<NodeIndex> {
        let view = |index| self.node(index).ledger.leader(group);
        let claimants = self.running().filter(|&index| view(index).0 == Some(index));
        claimants.max_by_key(|&index| view(index).1)
    }

    pub fn payload(&self, bytes: usize) -> Bytes {
        let mut payload = self.next().to_be_bytes().to_vec();
        payload.resize(bytes.max(8), 0);
        payload.into()
    }

    /// Proposes until a leader has applied a new payload, and returns that.
    pub async fn write(&self, group: GroupId, bytes: usize) -> Bytes {
        let (mut payload, mut proposed_to) = (Bytes::new(), None);
        let committed = until("a write commits", || {
            let Some(leader) = self.leader(group) else { return false };
            let ledger = &self.node(leader).ledger;
            if proposed_to.replace(ledger.leader(group)) != Some(ledger.leader(group)) {
                payload = self.payload(bytes);
                self.handle(leader).propose(group, payload.clone());
            }
            ledger.has(group, &payload)
        });
        committed.await;
        payload
    }

    pub async fn write_many(&self, group: GroupId, count: usize) {
        for _ in 0..count {
            self.write(group, 300).await;
        }
    }

    /// Waits until all nodes are caught-up voters with equal ledgers, and leaders are in place.
    pub async fn settle(&self) {
        let settled = |index| {
            self.has_started(index)
                && self.handle(index).status().iter().all(|status| {
                    let lines = |index| &self.node(index).ledger.book(status.group).lines;
                    status.leader == Some(status.group % self.indexes().end)
                        && status.replicas.iter().all(|replica| replica.voter && replica.caught_up)
                        && lines(index) == lines(0)
                })
        };
        until("the cluster settles", || self.indexes().all(settled)).await;
    }

    fn next(&self) -> u64 {
        self.counter.replace(self.counter.get() + 1)
    }
}
