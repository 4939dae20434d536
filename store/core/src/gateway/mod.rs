//! Holds the clients' connections, and makes the shards look like one server to each.

mod calls;
mod connection;
mod convoy;
mod dispatch;
mod events;
mod handshake;
mod laggards;
mod lease;
mod output;
mod overtaking;
mod past;
mod quotas;
mod reads;
mod report;
mod view;
mod watches;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use truekeeper_wire::Reply;

pub use handshake::SESSION_TIMEOUT_MILLIS;
pub use report::{ConnectionReport, Latency, Traffic, WriteTiming};

use crate::access::{Peer, Security};
use crate::clock::{self, Shift};
use crate::ids::Map;
use crate::message::{Heartbeats, Message, Outbox};
use crate::replica::Replica;
use crate::router::Router;
use crate::shard::Fence;
use crate::{ConnectionId, Now, Placement, SessionId, ShardId, Timestamp};
use connection::{Connection, Purpose};
use quotas::Quotas;
use view::Behind;
use watches::Watchers;

/// A connection without a session after this long is closed.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const LOGIN_COMPLAINT_PERIOD: Duration = Duration::from_secs(10);

/// What to do with a connection once the bytes from a poll are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Poll it after its next request, or when it is woken.
    Wait,
    Again,
    Close,
}

/// The rest of the node.
pub(crate) struct Context<'a> {
    pub placement: &'a Placement,
    pub replicas: &'a [Replica],
    pub router: &'a mut Router,
    pub now: &'a Now,
}

impl Context<'_> {
    fn shifts(&self) -> &[Shift] {
        &self.replicas[0].shard.marks.shifts
    }

    /// Gives a reply's Stats the times that the reference showed.
    fn unshifted(&self, mut reply: Reply) -> Reply {
        clock::unshift_reply(self.shifts(), &mut reply);
        reply
    }
}

pub(crate) struct Gateway {
    connections: Map<ConnectionId, Connection>,
    shared: Shared,
    opened: u64,
}

/// What connections have in common.
struct Shared {
    security: Security,
    rng: StdRng,
    /// Present if hard limits are enforced.
    quotas: Option<Quotas>,
    watchers: Watchers,
    sessions: BTreeSet<(SessionId, ConnectionId)>,
    /// The newest timestamp that is surely past.
    past: Timestamp,
    /// Connections in commit wait.
    clock_waits: BTreeSet<(Timestamp, ConnectionId)>,
    /// For each shard, the connections that wait for its replica.
    shard_waits: Vec<BTreeSet<ConnectionId>>,
    /// For each shard, a timestamp that was waited for and since when, until it is safe.
    oldest_waits: Vec<(Timestamp, Instant)>,
    /// The node is short of memory or disk.
    full: bool,
    /// Connections to poll, and to close without writing.
    woken: Vec<ConnectionId>,
    aborted: Vec<ConnectionId>,
    /// To report, by home shard.
    heartbeats: BTreeMap<ShardId, Vec<Fence>>,
    started: Instant,
    quiet_until: Instant,
    changes: u64,
    event_bytes: usize,
    traffic: Traffic,
}

impl Shared {
    fn wake(&mut self, connection: &mut Connection) {
        if !mem::replace(&mut connection.woken, true) {
            self.woken.push(connection.id);
        }
    }

    /// Its socket may be too full to take a write, so a poll might never come.
    fn abort(&mut self, connection: &mut Connection, why: &str) {
        connection.abort(why);
        self.aborted.push(connection.id);
    }

    fn wait_for(
        &mut self,
        connection: ConnectionId,
        Behind(shard, timestamp): Behind,
        cx: &mut Context,
    ) {
        cx.router.demand(shard, timestamp);
        self.shard_waits[shard].insert(connection);
        if self.oldest_waits[shard].0 <= cx.replicas[shard].safe_time() {
            self.oldest_waits[shard] = (timestamp, cx.now.instant);
        }
    }

    /// Whether each write must be judged by the size of the tree, when it is next to leave.
    fn limits_growth(&self) -> bool {
        self.quotas.is_some() || self.full
    }

    fn report(&mut self, connection: &mut Connection, now: &Now) {
        if let Some(session) = &mut connection.session
            && session.lease.take_report(now.instant)
        {
            self.heartbeats.entry(session.fence.session.home()).or_default().push(session.fence);
        }
    }

    fn note_failed_login(&mut self, client: SocketAddr, now: &Now) {
        self.traffic.failed_logins += 1;
        if now.instant >= self.quiet_until {
            self.quiet_until = now.instant + LOGIN_COMPLAINT_PERIOD;
            tracing::warn!(%client, "a client failed to authenticate");
        }
    }

    fn connections_of(&self, session: SessionId) -> Vec<ConnectionId> {
        let all = (session, ConnectionId(0))..=(session, ConnectionId(u64::MAX));
        self.sessions.range(all).map(|&(_, id)| id).collect()
    }
}

impl Gateway {
    pub fn new(
        placement: &Placement,
        enforce_quota: bool,
        rng: &mut StdRng,
        started: Instant,
    ) -> Self {
        let shared = Shared {
            security: Security::default(),
            quotas: enforce_quota.then(Quotas::default),
            watchers: Watchers::new(rng.random()),
            rng: StdRng::from_rng(rng),
            sessions: BTreeSet::new(),
            past: Timestamp::ZERO,
            clock_waits: BTreeSet::new(),
            shard_waits: placement.shards().map(|_| BTreeSet::new()).collect(),
            oldest_waits: placement.shards().map(|_| (Timestamp::ZERO, started)).collect(),
            full: false,
            woken: Vec::new(),
            aborted: Vec::new(),
            heartbeats: BTreeMap::new(),
            started,
            quiet_until: started,
            changes: 0,
            event_bytes: 0,
            traffic: Traffic::default(),
        };
        Self { connections: Map::default(), shared, opened: 0 }
    }

    pub fn set_security(&mut self, security: Security) {
        self.shared.security = security;
    }

    pub fn set_full(&mut self, full: bool) {
        self.shared.full = full;
    }

    pub fn open(&mut self, peer: Peer, now: &Now) -> ConnectionId {
        self.opened += 1;
        let id = ConnectionId(self.opened);
        self.connections.insert(id, Connection::new(id, peer, &self.shared, now));
        id
    }

    pub fn open_for_sidecar(&mut self, now: &Now) -> ConnectionId {
        let id = self.open(Peer { address: ([0; 4], 0).into(), subject: None }, now);
        self.connections.entry(id).and_modify(|connection| connection.trusted = true);
        id
    }

    pub fn close(&mut self, id: ConnectionId, placement: &Placement) {
        let Some(mut connection) = self.connections.remove(&id) else { return };
        connection.watches.clear(&mut self.shared.watchers, placement);
        self.shared.event_bytes -= connection.output.event_bytes;
        if let Some(session) = connection.session {
            self.shared.sessions.remove(&(session.fence.session, id));
        }
    }

    pub fn has_room(&self, id: ConnectionId) -> bool {
        self.connections.get(&id).is_some_and(Connection::has_room)
    }

    pub fn receive(&mut self, id: ConnectionId, frame: &[u8], now: &Now) {
        if let Some(connection) = self.connections.get_mut(&id) {
            self.shared.traffic.received += 1;
            connection.receive(frame, now);
            self.shared.report(connection, now);
        }
    }

    pub fn poll(&mut self, id: ConnectionId, cx: &mut Context, out: &mut BytesMut) -> Flow {
        self.shared.past = self.shared.past.max(cx.now.past().unwrap_or_default());
        let Some(connection) = self.connections.get_mut(&id) else { return Flow::Close };
        connection.woken = false;
        connection.poll(&mut self.shared, cx, out)
    }

    pub fn backlogged(&mut self, id: ConnectionId, unsent: usize, now: &Now) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        // While its queue is full its pings go unread, but it lives if it takes replies.
        if unsent < mem::replace(&mut connection.unsent, unsent) {
            connection.session.iter_mut().for_each(|session| session.lease.hear(now.instant));
            self.shared.report(connection, now);
        }
    }

    pub fn take_woken(&mut self) -> impl Iterator<Item = ConnectionId> {
        self.shared.woken.drain(..)
    }

    pub fn take_aborted(&mut self) -> impl Iterator<Item = ConnectionId> {
        self.shared.aborted.drain(..)
    }

    fn wake(&mut self, id: ConnectionId) {
        self.connections
            .get_mut(&id)
            .into_iter()
            .for_each(|connection| self.shared.wake(connection));
    }

    /// Takes the writes that the router has finished.
    pub fn land(&mut self, cx: &mut Context) {
        for (id, outcome) in mem::take(&mut cx.router.finished) {
            let Some(connection) = self.connections.get_mut(&id) else { continue };
            match outcome {
                Some(outcome) => connection.land(outcome, &mut self.shared, cx),
                None => connection.abort("the outcome of a write is unknown"),
            }
            self.shared.wake(connection);
        }
    }

    pub fn replica_advanced(&mut self, shard: ShardId) {
        mem::take(&mut self.shared.shard_waits[shard]).into_iter().for_each(|id| self.wake(id));
    }

    /// The replica skipped changes, so the watches on it cannot be kept.
    pub fn replica_restored(&mut self, shard: ShardId) {
        self.shared.quotas.iter_mut().for_each(Quotas::forget);
        for connection in self.connections.values_mut() {
            if connection.watches.shards().any(|watched| watched == shard) {
                self.shared.abort(connection, "its watches missed changes");
            }
        }
        self.replica_advanced(shard);
    }

    /// The session began `epoch`, or with `None` has ended.
    pub fn session_changed(&mut self, session: SessionId, epoch: Option<u64>) {
        for id in self.shared.connections_of(session) {
            let connection = self.connections.get_mut(&id).expect("a session has its connection");
            let closing = connection
                .in_flight
                .front()
                .is_some_and(|flight| matches!(flight.purpose, Purpose::Close));
            let is_stale = |own: &connection::Session| {
                !own.ended && epoch.is_none_or(|epoch| own.fence.epoch < epoch)
            };
            if !closing && connection.session.as_ref().is_some_and(is_stale) {
                self.shared.abort(connection, "its session ended or moved");
            }
        }
    }

    pub fn confirmed(&mut self, heartbeats: Heartbeats) {
        let sent = self.shared.started + Duration::from_nanos(heartbeats.sent);
        for fence in heartbeats.sessions {
            for id in self.shared.connections_of(fence.session) {
                let connection =
                    self.connections.get_mut(&id).expect("a session has its connection");
                if let Some(session) =
                    connection.session.as_mut().filter(|session| session.fence == fence)
                {
                    session.lease.confirm(sent);
                    self.shared.wake(connection);
                }
            }
        }
    }

    pub fn advance(&mut self, replicas: &[Replica], now: &Now, outbox: &mut Outbox) {
        if let Some(past) = now.past() {
            self.shared.past = self.shared.past.max(past);
            while let Some(&(_, id)) =
                self.shared.clock_waits.first().filter(|(at, _)| *at <= self.shared.past)
            {
                self.shared.clock_waits.pop_first();
                self.wake(id);
            }
        }
        for (home, sessions) in mem::take(&mut self.shared.heartbeats) {
            if let Some(leader) = replicas[home].leader {
                let sent = (now.instant - self.shared.started).as_nanos() as u64;
                outbox.send(leader, home, Message::Heartbeats(Heartbeats { sent, sessions }));
            }
        }
    }

    pub fn commit_wait(&self, now: &Now) -> Option<Duration> {
        now.until_past(self.shared.clock_waits.first()?.0)
    }

    pub fn tick(&mut self, now: &Now) {
        self.drop_laggards(&laggards::UNREAD_EVENTS);
        self.drop_laggards(&laggards::REPLIES);
        for connection in self.connections.values_mut() {
            match &connection.session {
                Some(session) if session.lease.has_run_out(now.instant) => {
                    self.shared.abort(connection, "its session's heartbeats are not confirmed");
                }
                None if !connection.begun
                    && now.instant > connection.opened + HANDSHAKE_TIMEOUT =>
                {
                    self.shared.abort(connection, "it has no session");
                }
                _ => self.shared.report(connection, now),
            }
        }
    }

    /// Closes every connection, and stops trusting what earlier readings of the clock said.
    pub fn abort_all(&mut self, why: &str) {
        self.shared.past = Timestamp::ZERO;
        self.connections.values_mut().for_each(|connection| self.shared.abort(connection, why));
    }
}
