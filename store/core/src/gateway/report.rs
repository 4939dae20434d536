//! What the gateway tells of itself, for metrics and the four-letter words.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::Gateway;
use crate::replica::Replica;
use crate::{SessionId, Timestamp};

#[derive(Clone, Copy, Debug, Default)]
pub struct Latency {
    pub min: Duration,
    pub max: Duration,
    pub total: Duration,
    pub count: u64,
    /// The last, and when its reply left.
    pub last: Option<(Duration, Instant)>,
}

impl Latency {
    pub(super) fn record(&mut self, arrived: Instant, now: Instant) {
        let latency = now - arrived;
        self.last = Some((latency, now));
        self.min = if self.count == 0 { latency } else { self.min.min(latency) };
        self.max = self.max.max(latency);
        self.total += latency;
        self.count += 1;
    }
}

/// Since the node started.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub received: u64,
    pub sent: u64,
    /// From a request's arrival to its reply's departure.
    pub latency: Latency,
    /// Connections closed because they read too slowly.
    pub laggards: u64,
    pub failed_logins: u64,
    /// The node takes them away.
    pub writes: Vec<WriteTiming>,
}

#[derive(Clone, Copy, Debug)]
pub struct WriteTiming {
    pub latency: Duration,
    /// What was left of it after replication.
    pub commit_wait: Duration,
}

#[derive(Clone, Debug)]
pub struct ConnectionReport {
    pub address: SocketAddr,
    /// With its timeout.
    pub session: Option<(SessionId, Duration)>,
    pub queued: usize,
    pub received: u64,
    pub sent: u64,
    pub watches: usize,
    pub opened: Instant,
    pub latency: Latency,
    /// The xid and opcode of the last request, other than a ping.
    pub last_request: Option<(i32, i32)>,
    pub last_zxid: Timestamp,
}

impl Gateway {
    pub fn connections(&self) -> impl Iterator<Item = ConnectionReport> {
        self.connections.values().map(|connection| ConnectionReport {
            address: connection.peer.address,
            session: connection
                .session
                .as_ref()
                .map(|session| (session.fence.session, session.lease.timeout)),
            queued: connection.queued(),
            received: connection.received,
            sent: connection.output.sent,
            watches: connection.watches.count(),
            opened: connection.opened,
            latency: connection.output.latency,
            last_request: connection.last_request,
            last_zxid: connection.output.shown,
        })
    }

    pub fn awaited_since(&self, replica: &Replica) -> Option<Instant> {
        let (timestamp, since) = self.shared.oldest_waits[replica.shard.id];
        (replica.safe_time() < timestamp).then_some(since)
    }

    pub fn watched_paths(&self) -> usize {
        self.shared.watchers.paths()
    }

    pub fn traffic(&mut self) -> &mut Traffic {
        &mut self.shared.traffic
    }
}
