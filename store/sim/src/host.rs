//! One machine: a disk, a clock, and a node's process that can be stopped in several ways.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::rc::Rc;
use std::task::ready;
use std::time::Duration;

use bytes::BytesMut;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, LocalSet, spawn_local};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Instrument;
use truekeeper_core::{NodeId, Peer, Settings};
use truekeeper_node::{Error, Node, serve_client};
use truekeeper_raft::memory::{MemoryDisk, MemoryPort};
use truekeeper_raft::{Config, Formed, Network, NodeIndex};
use truekeeper_wire::MAX_FRAME;

use crate::Promise;
use crate::clock::{ClockState, NodeClock};
use crate::scenario::up_to;
use crate::world::{World, address};

pub struct Host {
    pub index: NodeIndex,
    pub disk: MemoryDisk,
    pub clock: Rc<Cell<ClockState>>,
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
        let (disk, clock) = Default::default();
        Self { index, disk, clock, world, random: SmallRng::from_rng(random), running: None }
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

    /// Gives it a quick disk and a right clock.
    pub fn mend(&mut self) {
        self.disk.set_sync_time(up_to(&mut self.random, self.world.scenario.sync_time));
        self.clock.set(ClockState::Right);
    }

    /// Does nothing if the node is up.
    pub async fn start(&mut self) {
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
        let starting = self.start_node();
        let main = async move {
            let stopped = async { own.serve(starting.await?, &world, index).await }.await;
            if let (Err(error), false) = (stopped, own.doomed.get()) {
                world.report(Promise::Survival.broken(format!("node {index} stopped: {error}")));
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
            retention: scenario.retention.clone(),
            ..Config::new(self.index, peers, scenario.placement.to_bytes())
        };
        let settings = Settings {
            node: NodeId(self.index),
            nodes: scenario.nodes,
            placement: scenario.placement.clone(),
            max_uncertainty: scenario.uncertainty,
            seed: self.random.random(),
            history_age: scenario.history_age,
            history_bytes: scenario.history_bytes,
            enforce_quota: false,
        };
        let state = self.clock.clone();
        let clock = NodeClock::new(world.time, state, scenario.uncertainty, self.random.random());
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
    }

    pub async fn wipe(&mut self) {
        self.kill().await;
        self.disk = MemoryDisk::default();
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
        let accepting =
            spawn_local(accept(world.client_network.bind(&address(index)), node.clone()));
        let terminated = async {
            self.terminated.notified().await;
            accepting.abort();
            node.shut_down().await;
        };
        tokio::select! {
            biased;
            error = node.drive() => Err(error),
            () = terminated => Ok(()),
        }
    }
}

async fn accept(port: MemoryPort, node: Rc<Node>) {
    while let Ok(caller) = port.accept().await {
        let node = node.clone();
        let peer = Peer { address: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), subject: None };
        spawn_local(async move {
            serve_client(&node, caller.await?, peer, BytesMut::new(), MAX_FRAME).await
        });
    }
}
