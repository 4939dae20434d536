//! Drives the core: gives it the time, carries out its duties and wakes its connections.

use std::cell::{Cell, OnceCell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior};
use truekeeper_core::{ConnectionId, Core, Duty, FormatError, Now, Security, Settings, TICK};
use truekeeper_raft::{Formed, Replication};

use crate::machine::Replicated;
use crate::metrics::Metrics;
use crate::room::Room;
use crate::{Clock, Error};

/// After this long without the time or a leader, clients are better off on another node.
const PATIENCE: Duration = Duration::from_secs(1);
const DISK_STUCK: &str = "a write to the disk does not end";

pub struct Node {
    pub(crate) core: RefCell<Core>,
    pub(crate) metrics: Metrics,
    /// The task of each open connection.
    pub(crate) connections: RefCell<HashMap<ConnectionId, Waker>>,
    pub(crate) started: Instant,
    pub(crate) room: Cell<Room>,
    /// Set when the log holds what this release cannot read. Nothing is applied after that.
    pub(crate) unreadable: RefCell<Option<FormatError>>,
    clock: Box<dyn Clock>,
    clock_faults: Cell<u64>,
    /// When each shard last had a leader within reach.
    last_led: RefCell<Vec<Option<Instant>>>,
    replication: OnceCell<Replication>,
    stirred: Notify,
}

impl Node {
    /// Recovers the shards. [`Self::drive`] must then run for as long as the node lives.
    pub async fn start(
        formed: Formed,
        settings: Settings,
        clock: impl Clock + 'static,
    ) -> Result<Rc<Self>, Error> {
        let (started, shards) = (Instant::now(), settings.placement.shard_count());
        let node = Rc::new(Self {
            core: Core::new(settings, started.into_std()).into(),
            metrics: Metrics::new(),
            connections: RefCell::default(),
            started,
            room: Cell::default(),
            unreadable: RefCell::default(),
            clock: Box::new(clock),
            clock_faults: Cell::new(0),
            last_led: vec![None; shards.into()].into(),
            replication: OnceCell::new(),
            stirred: Notify::new(),
        });
        let replication = formed.start(shards, Rc::new(Replicated(Rc::downgrade(&node)))).await?;
        node.replication.get_or_init(|| replication);
        Ok(node)
    }

    pub fn replication(&self) -> &Replication {
        self.replication.get().expect("a node is handed out once it has started")
    }

    pub fn core(&self) -> std::cell::Ref<'_, Core> {
        self.core.borrow()
    }

    pub fn set_security(&self, security: Security) {
        self.core.borrow_mut().set_security(security);
    }

    /// While it is full, the node refuses its clients' writes that would make the tree grow.
    pub fn set_full(&self, full: bool) {
        self.core.borrow_mut().set_full(full);
    }

    /// Calls the core with the present time, and has the duties that follow carried out soon.
    pub(crate) fn with_core<T>(&self, call: impl FnOnce(&mut Core, &Now) -> T) -> T {
        self.stirred.notify_one();
        let mut core = self.core.borrow_mut();
        let now = self.read_clocks(&mut core);
        call(&mut core, &now)
    }

    fn read_clocks(&self, core: &mut Core) -> Now {
        let interval = self.clock.interval().ok();
        if self.clock_faults.replace(self.clock.faults()) != self.clock.faults() {
            tracing::warn!("the time jumped, or this machine was paused; closing all connections");
            core.abort_all("the time jumped");
        }
        core.now(Instant::now().into_std(), interval)
    }

    /// Why the node has no time that it can use.
    fn time_problem(&self) -> Option<String> {
        let usable = self.read_clocks(&mut self.core.borrow_mut()).interval.is_some();
        let unconfirmed =
            || "no majority of the nodes finds this node's time within a second of theirs".into();
        (!usable)
            .then(|| self.clock.interval().map_or_else(|why| why.to_string(), |_| unconfirmed()))
    }

    pub(crate) fn clock_faults(&self) -> u64 {
        self.clock_faults.get()
    }

    /// For each shard, whether it has had a leader lately. A short election stops no client.
    fn led(&self) -> Vec<bool> {
        self.last_led
            .borrow()
            .iter()
            .map(|at| at.is_some_and(|at| at.elapsed() < PATIENCE))
            .collect()
    }

    /// Why the node cannot serve every path.
    pub(crate) fn obstacle(&self) -> Option<String> {
        let leaderless = || self.led().iter().position(|led| !led);
        self.time_problem()
            .or_else(|| self.replication().is_left_behind().then(|| DISK_STUCK.into()))
            .or_else(|| leaderless().map(|shard| format!("shard {shard} has no leader")))
    }

    pub(crate) fn has_all_leaders(&self) -> bool {
        !self.led().contains(&false)
    }

    pub(crate) fn takes_clients(&self) -> bool {
        self.time_problem().is_none()
            && !self.replication().is_left_behind()
            && self.led().contains(&true)
    }

    /// Runs until the node cannot go on.
    pub async fn drive(self: &Rc<Self>) -> Error {
        tokio::select! {
            biased;
            unreadable = self.serve_core() => unreadable.into(),
            error = self.replication().failed() => error.into(),
        }
    }

    async fn serve_core(self: &Rc<Self>) -> FormatError {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut timeless = None;
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => {
                    self.watch_clock(&mut timeless);
                    self.watch_leaders();
                    self.watch_disk();
                    self.with_core(Core::tick);
                }
                () = poll_fn(|cx| self.clock.poll_alarm(cx)) => {}
                () = self.stirred.notified() => {}
            }
            if let Some(error) = self.unreadable.take() {
                return error;
            }
            self.advance();
        }
    }

    fn watch_clock(&self, timeless: &mut Option<Instant>) {
        match (self.time_problem(), &mut *timeless) {
            (None, None) => {}
            (None, Some(_)) => {
                tracing::info!("the time is bounded");
                *timeless = None;
                self.replication().set_eligible(true);
            }
            (Some(why), None) => {
                tracing::warn!("not serving: {why}");
                *timeless = Some(Instant::now());
                self.replication().set_eligible(false);
            }
            (Some(why), Some(since)) if since.elapsed() > PATIENCE => {
                self.core.borrow_mut().abort_all(&why)
            }
            (Some(_), Some(_)) => {}
        }
    }

    /// A write is answered from this node's replica, so its clients would wait for the disk.
    fn watch_disk(&self) {
        if self.replication().is_left_behind() {
            self.core.borrow_mut().abort_all(DISK_STUCK);
        }
    }

    fn watch_leaders(&self) {
        for (last_led, group) in
            self.last_led.borrow_mut().iter_mut().zip(self.replication().status())
        {
            *last_led = group.leader.map(|_| Instant::now()).or(*last_led);
        }
    }

    fn advance(self: &Rc<Self>) {
        let mut core = self.core.borrow_mut();
        let now = self.read_clocks(&mut core);
        core.advance(&now);
        if let Some(wait) = core.commit_wait(&now) {
            self.clock.set_alarm(wait);
        }
        for duty in core.take_duties() {
            match duty {
                Duty::Propose(shard, entry) => self.replication().propose(shard.0, entry),
                Duty::Send(peer, message) => self.replication().send(peer.0, message),
                Duty::CheckLeadership { shard, ticket } => {
                    let node = self.clone();
                    tokio::task::spawn_local(async move {
                        let term = node.replication().confirm_leadership(shard.0).await;
                        node.with_core(|core, now| {
                            core.leadership_checked(shard, ticket, term, now)
                        });
                    });
                }
            }
        }
        let mut connections = self.connections.borrow_mut();
        core.take_aborted().filter_map(|id| connections.remove(&id)).for_each(Waker::wake);
        core.take_woken().filter_map(|id| connections.get(&id)).for_each(Waker::wake_by_ref);
        self.metrics.observe_writes(&mut core.traffic().writes);
    }

    /// Sends the clients elsewhere and hands over the leaderships.
    pub async fn shut_down(&self) {
        self.with_core(|core, _| core.abort_all("the node is stopping"));
        self.replication().shut_down().await;
    }
}
