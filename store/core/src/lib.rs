//! One node's logic: its gateway, its router and its replicas. No I/O, no clock, no threads.
//!
//! The node that drives a [`Core`] must:
//! 1. apply only committed entries, in log order;
//! 2. read the clocks after the input that it passes them with;
//! 3. call [`Core::advance`] soon after any other call, when [`Core::commit_wait`] is over, and
//!    after [`Core::tick`], which is due every [`TICK`];
//! 4. after that, carry out the duties in order, poll the woken connections and close the aborted.

mod access;
mod clock;
mod codec;
mod gateway;
mod ids;
mod keeper;
mod message;
pub mod path;
mod placement;
mod plan;
mod replica;
mod router;
mod shard;
mod time;
mod tree;

use std::mem;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use truetime::Interval;

pub use access::{Peer, Security};
pub use codec::FormatError;
pub use gateway::{ConnectionReport, Flow, Latency, SESSION_TIMEOUT_MILLIS, Traffic, WriteTiming};
pub use ids::{ConnectionId, NodeId, SessionId, ShardId};
pub use message::Duty;
pub use placement::{MAX_SHARDS, Placement, PlacementError};
pub use router::Verdicts;
pub use shard::{Findings, Restore, Salvage, Snapshot};
pub use time::{Now, Timestamp};
pub use tree::Totals;

use clock::Clock;
use gateway::{Context, Gateway};
use message::{Message, Outbox};
use replica::Replica;
use router::Router;
use shard::{Effects, Entry, Shard};

pub const TICK: Duration = Duration::from_millis(50);

pub struct Settings {
    pub node: NodeId,
    pub nodes: u16,
    pub placement: Placement,
    /// The most that any node's interval can be uncertain by.
    pub max_uncertainty: Duration,
    /// The source of all randomness, sessions' passwords included. It must differ at each start.
    pub seed: [u8; 32],
    /// How long old versions are kept, and the memory for them over all shards.
    pub history_age: Duration,
    pub history_bytes: usize,
    pub enforce_quota: bool,
}

/// A shard as this node's replica has it.
#[derive(Clone, Copy, Debug)]
pub struct ShardReport {
    pub leader: Option<NodeId>,
    pub totals: Totals,
    /// Those that are homed here.
    pub sessions: usize,
    pub prepared: usize,
    pub decided: usize,
    pub last: Timestamp,
    /// Since when a read or an event has been waiting for the replica's safe time.
    pub awaited_since: Option<Instant>,
}

pub struct Core {
    placement: Placement,
    replicas: Vec<Replica>,
    router: Router,
    gateway: Gateway,
    clock: Clock,
    outbox: Outbox,
    effects: Effects,
    hash_seed: u64,
    history_bytes: usize,
    history_age: Duration,
}

impl Core {
    pub fn new(settings: Settings, started: Instant) -> Self {
        let Settings {
            node,
            nodes,
            placement,
            max_uncertainty,
            seed,
            history_age,
            history_bytes,
            enforce_quota,
        } = settings;
        let mut rng = StdRng::from_seed(seed);
        let hash_seed = rng.random();
        Self {
            replicas: placement
                .shards()
                .map(|id| Replica::new(Shard::new(id, hash_seed)))
                .collect(),
            router: Router::new(&placement, &mut rng),
            gateway: Gateway::new(&placement, enforce_quota, &mut rng, started),
            clock: Clock::new(nodes, max_uncertainty, started),
            outbox: Outbox::new(node),
            effects: Effects::default(),
            hash_seed,
            history_bytes: history_bytes / usize::from(placement.shard_count()),
            history_age,
            placement,
        }
    }

    /// Turns a reading of the node's clocks into the time that all other calls take.
    pub fn now(&mut self, instant: Instant, interval: Option<Interval>) -> Now {
        self.clock.read(instant, interval, &self.replicas[0].shard.marks.shifts)
    }

    fn with_gateway<T>(
        &mut self,
        now: &Now,
        call: impl FnOnce(&mut Gateway, &mut Context) -> T,
    ) -> T {
        let Self { placement, replicas, router, gateway, .. } = self;
        call(gateway, &mut Context { placement, replicas, router, now })
    }

    /// Sends and proposes all that is ready.
    pub fn advance(&mut self, now: &Now) {
        loop {
            self.gateway.advance(&self.replicas, now, &mut self.outbox);
            self.router.flush(&self.replicas, &mut self.outbox);
            self.deliver_local(now);
            self.replicas.iter_mut().for_each(|replica| replica.advance(now, &mut self.outbox));
            if self.outbox.local.is_empty() {
                break;
            }
            self.deliver_local(now);
        }
    }

    fn deliver_local(&mut self, now: &Now) {
        for (shard, message) in mem::take(&mut self.outbox.local) {
            self.deliver(self.outbox.node, shard, message, now);
        }
    }

    pub fn tick(&mut self, now: &Now) {
        self.clock.tick(now, &mut self.outbox);
        if self.replicas[0]
            .leading
            .as_ref()
            .is_some_and(|leader| leader.is_ready(&self.replicas[0].shard))
        {
            let marks = self.replicas.iter().map(|replica| &replica.shard.marks);
            let highest = marks.map(|marks| marks.last.max(marks.bound)).max().unwrap_or_default();
            self.clock
                .shift_for(highest, now)
                .into_iter()
                .for_each(|shift| self.router.shift(shift));
        }
        self.gateway.tick(now);
        for Replica { shard, leading, .. } in &mut self.replicas {
            if let Some(leader) = leading {
                leader.tick(shard, &self.placement, &mut self.router, now);
            }
            shard
                .tree
                .trim(now.past().unwrap_or_default().minus(self.history_age), self.history_bytes);
        }
        self.router.tick(&self.replicas, now, &mut self.outbox);
    }

    /// How long until the first connection's commit wait is over.
    pub fn commit_wait(&self, now: &Now) -> Option<Duration> {
        self.gateway.commit_wait(now)
    }

    pub fn take_duties(&mut self) -> Vec<Duty> {
        mem::take(&mut self.outbox.duties)
    }
}

/// Clients.
impl Core {
    pub fn set_security(&mut self, security: Security) {
        self.gateway.set_security(security);
    }

    /// While it is full, the node refuses its clients' writes that would make the tree grow.
    pub fn set_full(&mut self, full: bool) {
        self.gateway.set_full(full);
    }

    pub fn open(&mut self, peer: Peer, now: &Now) -> ConnectionId {
        self.gateway.open(peer, now)
    }

    /// Such a connection may make the calls in which it speaks for other clients.
    pub fn open_for_sidecar(&mut self, now: &Now) -> ConnectionId {
        self.gateway.open_for_sidecar(now)
    }

    pub fn close(&mut self, connection: ConnectionId) {
        self.gateway.close(connection, &self.placement);
    }

    /// Whether to pass it another frame. This can turn true only in a poll.
    pub fn has_room(&self, connection: ConnectionId) -> bool {
        self.gateway.has_room(connection)
    }

    /// Takes one frame's payload. A poll must follow.
    pub fn receive(&mut self, connection: ConnectionId, frame: &[u8], now: &Now) {
        self.gateway.receive(connection, frame, now);
    }

    /// Starts the connection's requests, and appends what is to be written to it.
    pub fn poll(&mut self, connection: ConnectionId, now: &Now, out: &mut BytesMut) -> Flow {
        self.with_gateway(now, |gateway, cx| gateway.poll(connection, cx, out))
    }

    /// Says how much of the last poll's output the socket has not taken, once it has been full.
    pub fn backlogged(&mut self, connection: ConnectionId, unsent: usize, now: &Now) {
        self.gateway.backlogged(connection, unsent, now);
    }

    pub fn take_woken(&mut self) -> impl Iterator<Item = ConnectionId> {
        self.gateway.take_woken()
    }

    pub fn take_aborted(&mut self) -> impl Iterator<Item = ConnectionId> {
        self.gateway.take_aborted()
    }

    pub fn abort_all(&mut self, why: &str) {
        self.gateway.abort_all(why);
    }
}

/// Replication and peers.
impl Core {
    /// After an error the shard's state is unknown, and the node must stop.
    pub fn apply(
        &mut self,
        id: ShardId,
        term: u64,
        payload: &[u8],
        now: &Now,
    ) -> Result<(), FormatError> {
        let entry: Entry = minicbor::decode(payload)?;
        codec::check_version(entry.version)?;
        if entry.place.term != term {
            return Ok(());
        }
        let (replica, effects) = (&mut self.replicas[id], &mut self.effects);
        replica.shard.apply(entry, self.router.stream_id, effects)?;
        assert_eq!(effects.misfits, 0, "locked work runs as it voted, above its vote");
        replica.count_closes();
        for change in effects.changes.drain(..) {
            self.gateway.notice(&change, &replica.shard.tree, &self.placement);
        }
        for (number, answer) in effects.answers.drain(..) {
            self.router.answer(id, number, answer);
        }
        self.with_gateway(now, Gateway::land);
        // Only now, since the reads that a write overtook need the versions that it replaced.
        self.replicas[id].shard.tree.trim(Timestamp::ZERO, self.history_bytes);
        for (session, epoch) in self.effects.sessions.drain(..) {
            self.gateway.session_changed(session, epoch);
            self.replicas[id].leading.iter_mut().for_each(|leader| leader.expiry.forget(session));
        }
        self.gateway.replica_advanced(id);
        Ok(())
    }

    pub fn leader_changed(&mut self, shard: ShardId, leader: Option<NodeId>, term: u64, now: &Now) {
        self.replicas[shard].follow(leader, term, now, &mut self.outbox);
        self.router.resend(shard);
    }

    /// `term` is the one in which a majority acknowledged this node, if it did.
    pub fn leadership_checked(
        &mut self,
        shard: ShardId,
        ticket: u64,
        term: Option<u64>,
        now: &Now,
    ) {
        if let Replica { shard, leading: Some(leader), .. } = &mut self.replicas[shard] {
            leader.expiry.checked(
                ticket,
                term == Some(leader.term()),
                shard,
                now,
                &mut self.outbox,
            );
        }
    }

    pub fn message(&mut self, from: NodeId, payload: &[u8], now: &Now) -> Result<(), FormatError> {
        let (shard, message) = minicbor::decode(payload)?;
        self.deliver(from, shard, message, now);
        Ok(())
    }

    fn deliver(&mut self, from: NodeId, shard: ShardId, message: Message, now: &Now) {
        match message {
            Message::Confirmed(heartbeats) => self.gateway.confirmed(heartbeats),
            Message::Probe(probe) => self.clock.probed(from, probe, &mut self.outbox),
            Message::Agreed(origin) => self.clock.agreed(from, origin),
            Message::Closed(..) => {
                self.replicas[shard].receive(from, message, now);
                self.gateway.replica_advanced(shard);
            }
            _ => self.replicas[shard].receive(from, message, now),
        }
    }

    /// Earlier messages to and from `peer` may have been lost.
    pub fn peer_connected(&mut self, peer: NodeId) {
        for replica in self.replicas.iter().filter(|replica| replica.leader == Some(peer)) {
            self.router.resend(replica.shard.id);
        }
    }

    /// One at a time for each shard. It keeps old versions in memory until [`Self::end_snapshot`].
    pub fn begin_snapshot(&mut self, shard: ShardId) -> Snapshot {
        self.replicas[shard].shard.begin_snapshot()
    }

    pub fn next_chunk(&self, snapshot: &mut Snapshot) -> Option<Vec<u8>> {
        self.replicas[snapshot.shard].shard.next_chunk(snapshot)
    }

    pub fn end_snapshot(&mut self, snapshot: &Snapshot) {
        self.replicas[snapshot.shard].shard.tree.unpin();
    }

    pub fn begin_restore(&self, shard: ShardId) -> Restore {
        Restore::new(shard, self.hash_seed)
    }

    pub fn finish_restore(&mut self, restore: Restore, now: &Now) {
        let shard = restore.finish();
        let id = shard.id;
        let replica = &mut self.replicas[id];
        replica.shard = shard;
        replica.count_closes();
        self.router.restored(replica, &self.outbox);
        self.with_gateway(now, Gateway::land);
        self.gateway.replica_restored(id);
    }
}

/// Reports.
impl Core {
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    pub fn leader(&self, shard: ShardId) -> Option<NodeId> {
        self.replicas[shard].leader
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardReport> {
        self.replicas.iter().map(|replica @ Replica { shard, leader, .. }| ShardReport {
            awaited_since: self.gateway.awaited_since(replica),
            leader: *leader,
            totals: shard.tree.totals(),
            sessions: shard.sessions.values().filter(|session| session.home.is_some()).count(),
            prepared: shard.prepared.len(),
            decided: shard.decided.len(),
            last: shard.marks.last,
        })
    }

    /// Roughly the memory that all znodes take, without their old versions.
    pub fn tree_bytes(&self) -> u64 {
        self.replicas.iter().map(|replica| replica.shard.tree.totals().memory).sum()
    }

    pub fn connections(&self) -> impl Iterator<Item = ConnectionReport> {
        self.gateway.connections()
    }

    pub fn watched_paths(&self) -> usize {
        self.gateway.watched_paths()
    }

    pub fn traffic(&mut self) -> &mut Traffic {
        self.gateway.traffic()
    }

    /// What is added to the reference's time, since it was set back.
    pub fn time_offset(&self) -> Duration {
        Duration::from_nanos(
            self.replicas[0].shard.marks.shifts.last().map_or(0, |shift| shift.nanos as u64),
        )
    }

    pub fn verdicts(&self) -> Verdicts {
        self.router.verdicts
    }
}
