//! A leader stamps entries, and closes timestamps so that replicas can read.
//!
//! Invariants:
//! - A stamp is at least `latest`, read after its batches arrived (P3), and at least all that was closed.
//! - Nothing is closed above the committed bound. The next leader starts above that bound, so a
//!   close holds even if its sender was already deposed (P7).

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::{Duration, Instant};

use super::chores::Chores;
use super::expiry::Expiry;
use crate::codec::{self, FORMAT_VERSION};
use crate::message::{Duty, Message, Outbox};
use crate::shard::{Batch, Entry, Place, Shard};
use crate::{NodeId, Now, Timestamp};

/// More entries in flight would only be smaller ones, since the log syncs them together.
const ENTRIES_IN_FLIGHT: u64 = 2;
/// After this long, the entries in flight may have been dropped.
const ENTRY_PATIENCE: Duration = Duration::from_millis(250);
const ENTRY_BYTES: usize = 4 << 20;
/// Batches past this are dropped, and their gateways send them again.
const QUEUE_BYTES: usize = 256 << 20;
/// How far the bound leads the time. The next leader's first writes wait this long at most.
const BOUND_LEAD: Duration = Duration::from_millis(25);
/// How long after a request to close the bound is kept ahead.
const DEMAND_MEMORY: Duration = Duration::from_secs(1);

pub(crate) struct Leader {
    pub expiry: Expiry,
    pub chores: Chores,
    /// The last entry proposed.
    place: Place,
    proposed_at: Instant,
    /// The highest bound proposed.
    bound: Timestamp,
    /// The highest timestamp stamped or closed.
    closed: Timestamp,
    batches: VecDeque<Batch>,
    queued_bytes: usize,
    wanted: BTreeMap<NodeId, Timestamp>,
    demand_until: Instant,
}

impl Leader {
    pub fn new(term: u64, now: &Now) -> Self {
        Self {
            expiry: Expiry::new(now),
            chores: Chores::default(),
            place: Place { term, count: 0 },
            proposed_at: now.instant,
            bound: Timestamp::ZERO,
            closed: Timestamp::ZERO,
            batches: VecDeque::new(),
            queued_bytes: 0,
            wanted: BTreeMap::new(),
            demand_until: now.instant,
        }
    }

    pub fn term(&self) -> u64 {
        self.place.term
    }

    /// Whether all entries of earlier terms have been applied.
    pub fn is_ready(&self, shard: &Shard) -> bool {
        shard.marks.place.term == self.place.term
    }

    pub fn enqueue(&mut self, batch: Batch) {
        if self.queued_bytes < QUEUE_BYTES {
            self.queued_bytes += batch.commands.0.len();
            self.batches.push_back(batch);
        }
    }

    pub fn want_closed(&mut self, by: NodeId, timestamp: Timestamp, now: &Now) {
        let wanted = self.wanted.entry(by).or_default();
        *wanted = timestamp.max(*wanted);
        self.demand_until = now.instant + DEMAND_MEMORY;
    }

    pub fn advance(&mut self, shard: &Shard, now: &Now, outbox: &mut Outbox) {
        let ready = self.is_ready(shard);
        if ready {
            self.expiry.advance(shard, now, outbox);
        }
        let Some(latest) = now.latest() else { return };
        let asked = !self.wanted.is_empty();
        if ready {
            self.close(shard, latest, outbox);
        }
        let renew = asked && self.bound < latest.plus(BOUND_LEAD / 2);
        let in_flight = self.place.count - if ready { shard.marks.place.count } else { 0 };
        let has_work =
            !self.batches.is_empty() || !self.wanted.is_empty() || self.expiry.has_expired();
        let overdue = in_flight > 0 && now.instant > self.proposed_at + ENTRY_PATIENCE;
        if overdue
            || self.place.count == 0
            || (in_flight < ENTRIES_IN_FLIGHT && (has_work || renew))
        {
            self.propose(shard, latest, now, outbox);
        }
    }

    fn close(&mut self, shard: &Shard, latest: Timestamp, outbox: &mut Outbox) {
        self.wanted.retain(|&node, &mut wanted| {
            let closed = wanted.max(latest).min(shard.marks.bound);
            if closed >= wanted {
                self.closed = self.closed.max(closed);
                outbox.send(node, shard.id, Message::Closed(self.place, closed));
            }
            closed < wanted
        });
    }

    /// The entry's stamp also answers the requests to close that the bound did not cover.
    fn propose(&mut self, shard: &Shard, latest: Timestamp, now: &Now, outbox: &mut Outbox) {
        let stamp =
            mem::take(&mut self.wanted).into_values().fold(latest.max(self.closed), Timestamp::max);
        self.closed = stamp;
        if now.instant < self.demand_until {
            self.bound = self.bound.max(latest.plus(BOUND_LEAD));
        }
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while bytes < ENTRY_BYTES
            && let Some(batch) = self.batches.pop_front()
        {
            self.queued_bytes -= batch.commands.0.len();
            // Copies that were sent again during a stall would prolong it.
            let applied = shard.stream_of(batch.node);
            if applied.stream != batch.stream || applied.number <= batch.first {
                bytes += batch.commands.0.len();
                batches.push(batch);
            }
        }
        self.place.count += 1;
        self.proposed_at = now.instant;
        let expired = self.expiry.take_expired();
        let entry = Entry {
            version: FORMAT_VERSION,
            place: self.place,
            stamp,
            bound: self.bound,
            expired,
            batches,
        };
        let mut payload = Vec::with_capacity(bytes + 64 * (entry.batches.len() + 1));
        codec::append(&mut payload, &entry);
        outbox.duties.push(Duty::Propose(shard.id, payload.into()));
    }
}
