//! One machine: a disk, a clock, and a node's process that can be stopped in several ways.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::rc::Rc;
use std::task::ready;
use std::time::Duration;

use bytes::BytesMut;
use rand::rngs::SmallRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet, LocalSet, spawn_local};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Instrument;
use truekeeper_core::{NodeId, Peer, Settings};
use truekeeper_node::{Error, Node, serve_client, serve_sidecar};
use truekeeper_raft::memory::{MemoryDisk, MemoryPort};
use truekeeper_raft::{Config, Formed, Network, NodeIndex, Timing};
use truekeeper_wire::MAX_FRAME;

use crate::Promise;
use crate::clock::{ClockState, NodeClock, Source};
use crate::scenario::up_to;
use crate::sidecar::Sidecar;
use crate::world::{World, address, sidecar_address};

pub const CLIENT_SOCKET: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// Shorter than a real node's, which would only add idle time to each run.
const SETTLE: Duration = Duration::from_millis(500);

pub struct Host {
    pub index: NodeIndex,
    pub disk: MemoryDisk,
    pub clock: Rc<Cell<ClockState>>,
    /// It may not have been noticed yet.
    pub is_damaged: Rc<Cell<bool>>,
    world: Rc<World>,
    random: SmallRng,
    running: Option<(Rc<Process>, JoinHandle<()>)>,
}

struct Process {
    node: OnceCell<Rc<Node>>,
    paused_until: Cell<Instant>,
    terminated: Notify,
    /// It was given a reason to stop.
    doomed: Cell<bool>,
}

impl Host {
    pub fn new(index: NodeIndex, world: Rc<World>, random: &mut SmallRng) -> Self {
        let (disk, clock, is_damaged, running) = Default::default();
        Self { index, disk, clock, is_damaged, world, random: SmallRng::from_rng(random), running }
    }

    /// The node, if it has recovered its shards and is not about to stop.
    pub fn node(&self) -> Option<&Node> {
        self.process().filter(|process| !process.doomed.get())?.node.get().map(Rc::as_ref)
    }

    pub fn is_up(&self) -> bool {
        self.process().is_some_and(|process| !process.doomed.get())
    }

    pub fn is_paused(&self) -> bool {
        self.process().is_some_and(|process| process.paused_until.get() > Instant::now())
    }

    fn process(&self) -> Option<&Process> {
        self.running.as_ref().map(|(process, _)| process.as_ref())
    }

    pub fn sidecar(&self) -> Option<&Rc<Sidecar>> {
        self.world.sidecars.get(usize::from(self.index))
    }

    /// Gives it a quick disk with room, and a right clock.
    pub fn mend(&mut self) {
        self.node().inspect(|node| node.set_full(false));
        self.disk.set_sync_time(up_to(&mut self.random, self.world.scenario.sync_time));
        self.clock.set(ClockState::Right);
    }

    /// Starts the processes that are not up.
    pub async fn start(&mut self) {
        if let Some(sidecar) = self.sidecar().cloned() {
            sidecar.start(&self.world, &mut self.random);
        }
        if self.is_up() {
            return;
        }
        self.kill().await;
        self.disk.set_failing(false);
        let process = Rc::new(Process {
            node: OnceCell::new(),
            paused_until: Instant::now().into(),
            terminated: Notify::new(),
            doomed: false.into(),
        });
        let (world, index, own) = (self.world.clone(), self.index, process.clone());
        let (starting, is_damaged) = (self.start_node(), self.is_damaged.clone());
        let main = async move {
            let stopped = async { own.serve(starting.await?, &world, index).await }.await;
            match (stopped, own.doomed.replace(true)) {
                (Err(Error::Replication(why)), _) if why.calls_for_refill() && is_damaged.get() => {
                    tracing::info!(%why, "stopped, to be refilled");
                }
                (Ok(()), _) => {}
                (Err(Error::Replication(why)), true) if !why.calls_for_refill() => {}
                (Err(why), _) => {
                    world.report(Promise::Survival.broken(format!("node {index} stopped: {why}")));
                }
            }
        };
        let running = process.clone().run(main).instrument(tracing::error_span!("node", index));
        self.running = Some((process, spawn_local(running)));
    }

    fn start_node(&mut self) -> impl Future<Output = Result<Rc<Node>, Error>> + use<> {
        let (world, scenario) = (&self.world, &self.world.scenario);
        let peers = (0..scenario.nodes).map(address).collect();
        let config = Config {
            seed: self.random.random(),
            timing: Timing { settle: SETTLE, ..Timing::default() },
            retention: scenario.retention.clone(),
            ..Config::new(self.index, peers, scenario.placement.to_bytes())
        };
        let settings = Settings {
            node: NodeId(self.index),
            nodes: scenario.nodes,
            placement: scenario.placement.clone(),
            max_uncertainty: scenario.reference.max_uncertainty(),
            seed: self.random.random(),
            history_age: scenario.history_age,
            history_bytes: scenario.history_bytes,
            enforce_quota: false,
        };
        let source = match self.sidecar().cloned() {
            Some(sidecar) => Source::Sidecar(sidecar),
            None => {
                Source::Drawn { uncertainty: settings.max_uncertainty, seed: self.random.random() }
            }
        };
        let clock = NodeClock::new(world.time, self.clock.clone(), source);
        let (port, disk) = (world.peer_network.bind(&address(self.index)), self.disk.clone());
        async move { Node::start(Formed::open(config, port, disk).await?, settings, clock).await }
    }

    /// As SIGKILL: what it wrote stays readable, synced or not.
    pub async fn kill(&mut self) {
        if let Some((_, task)) = self.running.take() {
            task.abort();
            _ = task.await;
        }
    }

    pub async fn cut_power(&mut self) {
        self.kill().await;
        self.disk.crash(self.random.random());
        self.sidecar().inspect(|sidecar| sidecar.cut_power());
    }

    /// Flips a bit in one of the files, shortens it or removes it, while the node is down.
    pub async fn damage_disk(&mut self) {
        self.cut_power().await;
        let (mut files, random) = (self.disk.files(), &mut self.random);
        let Some(name) = files.keys().choose(random).cloned() else { return };
        let bytes = files.get_mut(&name).expect("it was just chosen");
        // Most of a segment may be zeros that nothing depends on.
        let written = bytes.iter().enumerate().filter(|(_, byte)| **byte != 0);
        let place = written.map(|(place, _)| place).choose(random);
        match (place, random.random_range(0..3)) {
            (Some(place), 0) => bytes[place] ^= 1 << random.random_range(0..8),
            (Some(place), 1) => bytes.truncate(place),
            _ => _ = files.remove(&name),
        }
        tracing::info!(name, place, size = files.get(&name).map(Vec::len), "damaged");
        self.disk = MemoryDisk::holding(files);
        self.is_damaged.set(true);
        self.mend();
    }

    pub async fn wipe(&mut self) {
        self.kill().await;
        self.disk = MemoryDisk::default();
        self.sidecar().inspect(|sidecar| sidecar.wipe());
        self.mend();
    }

    /// As SIGTERM.
    pub fn terminate(&self) {
        self.doom().inspect(|process| process.terminated.notify_one());
    }

    pub fn fail_disk(&self) {
        self.doom().inspect(|_| self.disk.set_failing(true));
    }

    fn doom(&self) -> Option<&Process> {
        self.process().inspect(|process| process.doomed.set(true))
    }

    /// As SIGSTOP, and SIGCONT after `time`.
    pub fn pause(&self, time: Duration) {
        self.process().inspect(|process| process.paused_until.set(Instant::now() + time));
    }
}

impl Process {
    /// All its tasks share one `LocalSet`, so they pause and end together.
    async fn run(self: Rc<Self>, main: impl Future<Output = ()> + 'static) {
        let tasks = LocalSet::new();
        let main = tasks.spawn_local(main);
        let (mut running, mut pause) = (pin!(tasks.run_until(main)), pin!(sleep(Duration::ZERO)));
        _ = poll_fn(|cx| {
            if self.paused_until.get() > Instant::now() {
                pause.set(sleep_until(self.paused_until.get()));
                ready!(pause.as_mut().poll(cx));
            }
            running.as_mut().poll(cx)
        })
        .await;
    }

    async fn serve(&self, node: Rc<Node>, world: &World, index: NodeIndex) -> Result<(), Error> {
        self.node.get_or_init(|| node.clone());
        let mut accepting = JoinSet::new();
        for (address, is_sidecar) in [(address(index), false), (sidecar_address(index), true)] {
            let port = world.client_network.bind(&address);
            accepting.spawn_local(accept(port, node.clone(), is_sidecar));
        }
        let terminated = async {
            self.terminated.notified().await;
            accepting.abort_all();
            node.shut_down().await;
        };
        tokio::select! {
            biased;
            error = node.drive() => Err(error),
            () = terminated => Ok(()),
        }
    }
}

async fn accept(port: MemoryPort, node: Rc<Node>, is_sidecar: bool) {
    while let Ok(caller) = port.accept().await {
        let node = node.clone();
        spawn_local(async move {
            let (stream, peer) = (caller.await?, Peer { address: CLIENT_SOCKET, subject: None });
            match is_sidecar {
                true => serve_sidecar(&node, stream, MAX_FRAME).await,
                false => serve_client(&node, stream, peer, BytesMut::new(), MAX_FRAME).await,
            }
        });
    }
}
