//! Holds a connection's replies and events until they may leave, and merges them by timestamp.
//!
//! Invariants:
//! - Replies leave in request order, and their timestamps never fall (P4).
//! - Events leave in timestamp order, each before every reply at or above its timestamp (P5).
//! - Nothing leaves above the limit that the caller gives, which keeps commit wait (P3).

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::mem;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use truekeeper_wire::{ErrorCode, Event, EventType, Reply, encode_event, encode_reply, xid};

use super::{Latency, Traffic, WriteTiming};
use crate::Timestamp;

/// No further request starts while this much waits to leave.
const HELD_BYTES: usize = 1 << 20;
/// One release stops after this much, so that a slow reader's events stay in their compact form.
const RELEASE_BYTES: usize = 64 << 10;

/// Orders the events of one write as one server would: by operation, a znode before its parent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct EventOrder {
    pub at: Timestamp,
    pub op: u32,
    pub on_parent: bool,
    /// A recursive removal reaches its shards in any order.
    pub depth: Reverse<u16>,
    pub serial: u64,
}

struct HeldEvent {
    order: EventOrder,
    kind: EventType,
    path: Rc<str>,
    bytes: u32,
}

impl PartialEq for HeldEvent {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl Eq for HeldEvent {}

impl PartialOrd for HeldEvent {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for HeldEvent {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.order.cmp(&other.order)
    }
}

#[derive(Clone, Copy)]
pub(super) enum CommitWait {
    NotAWrite,
    /// Replication took longer.
    Hidden,
    Since(Instant),
}

struct HeldReply {
    at: Timestamp,
    /// What its header says, which may be less.
    zxid: i64,
    bytes: usize,
    arrived: Instant,
    wait: CommitWait,
}

#[derive(Default)]
pub(super) struct Output {
    /// The replies' bytes.
    encoded: BytesMut,
    replies: VecDeque<HeldReply>,
    events: BinaryHeap<Reverse<HeldEvent>>,
    /// Roughly the memory that `events` keeps in use.
    pub event_bytes: usize,
    pub pings: usize,
    /// The timestamp of the last reply that was queued.
    pub answered: Timestamp,
    /// The timestamp of the last reply or event that left.
    pub shown: Timestamp,
    /// The highest zxid in any header that left. A ping's reply repeats it: a client that took a
    /// later one before it had set its watches again would miss their events after its next move.
    told: i64,
    pub sent: u64,
    pub latency: Latency,
}

pub(super) enum Released {
    /// All that can leave before another request ends.
    All,
    /// More can leave at once.
    Part,
    /// The next to leave has this timestamp, which is above the limit.
    Until(Timestamp),
}

impl Output {
    pub fn is_full(&self) -> bool {
        self.encoded.len() >= HELD_BYTES
    }

    pub fn reply_bytes(&self) -> usize {
        self.encoded.len()
    }

    pub fn has_replies(&self) -> bool {
        !self.replies.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.replies.is_empty() && self.events.is_empty() && self.pings == 0
    }

    pub fn push(
        &mut self,
        at: Timestamp,
        zxid: i64,
        arrived: Instant,
        wait: CommitWait,
        encode: impl FnOnce(&mut BytesMut),
    ) {
        assert!(at >= self.answered, "a session's view never goes back");
        self.answered = at;
        let start = self.encoded.len();
        encode(&mut self.encoded);
        let bytes = self.encoded.len() - start;
        self.replies.push_back(HeldReply { at, zxid, bytes, arrived, wait });
    }

    /// `sharers` is how many connections hold the same path.
    pub fn push_event(
        &mut self,
        order: EventOrder,
        kind: EventType,
        path: Rc<str>,
        sharers: usize,
    ) {
        let bytes = size_of::<HeldEvent>() + path.len().div_ceil(sharers);
        self.event_bytes += bytes;
        self.events.push(Reverse(HeldEvent { order, kind, path, bytes: bytes as u32 }));
    }

    /// Appends what is at or below `limit`. No reply to come will be below `coming`.
    pub fn release(
        &mut self,
        limit: Timestamp,
        coming: Timestamp,
        now: Instant,
        traffic: &mut Traffic,
        out: &mut BytesMut,
    ) -> Released {
        // The handshake's reply comes first.
        for _ in 0..if self.sent > 0 { mem::take(&mut self.pings) } else { 0 } {
            encode_reply(out, xid::PING, self.told, &Ok::<_, ErrorCode>(Reply::Empty));
            self.count(traffic);
        }
        while out.len() < RELEASE_BYTES {
            let reply = self.replies.front().map(|reply| reply.at);
            let event = self.events.peek().map(|event| event.0.order.at);
            let event = event.filter(|&event| event <= reply.unwrap_or(coming));
            match event.or(reply) {
                None if self.pings > 0 && self.sent > 0 => break,
                None => return self.shrink(),
                Some(next) if next > limit => return Released::Until(next),
                Some(next) => self.shown = next,
            }
            if event.is_some() {
                let Reverse(HeldEvent { kind, path, bytes, .. }) =
                    self.events.pop().expect("it was just seen");
                self.event_bytes -= bytes as usize;
                self.told = self.shown.zxid();
                encode_event(out, self.told, &Event { kind, path: path.as_ref().into() });
            } else if let Some(reply) = self.replies.pop_front() {
                out.extend_from_slice(&self.encoded[..reply.bytes]);
                self.encoded.advance(reply.bytes);
                self.told = self.told.max(reply.zxid);
                traffic.latency.record(reply.arrived, now);
                self.latency.record(reply.arrived, now);
                let commit_wait = match reply.wait {
                    CommitWait::NotAWrite => None,
                    CommitWait::Hidden => Some(Duration::ZERO),
                    CommitWait::Since(since) => Some(now - since),
                };
                let latency = now - reply.arrived;
                traffic
                    .writes
                    .extend(commit_wait.map(|commit_wait| WriteTiming { latency, commit_wait }));
            }
            self.count(traffic);
        }
        Released::Part
    }

    fn count(&mut self, traffic: &mut Traffic) {
        self.sent += 1;
        traffic.sent += 1;
    }

    /// Gives back the memory of a burst.
    fn shrink(&mut self) -> Released {
        if self.encoded.try_reclaim(HELD_BYTES / 8) {
            self.encoded = BytesMut::new();
        }
        if self.events.is_empty() {
            self.events.shrink_to(64);
        }
        Released::All
    }
}
