//! Guards the shards against a wrong reference (P9).
//!
//! - A node uses its interval only while a majority finds it near their own, so one wild clock
//!   cannot push a shard into the future.
//! - If the reference itself ran ahead and was set back, shard 0 records a **shift** that every node
//!   adds to it, so that writes go on. Shifts only grow, and are taken out of the times in Stats.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use minicbor::{Decode, Encode};
use truekeeper_wire::{OpResult, Reply, Stat};
use truetime::{Interval, nanos};

use crate::message::{Message, Outbox};
use crate::{NodeId, Now, ShardId, Timestamp};

/// How far a node's time may be from a peer's, and from where it was when the peer agreed.
const TOLERANCE: Duration = Duration::from_secs(1);
/// Shards that lead the time by less than this, plus what the uncertainty explains, are waited for.
const LEAD_TO_WAIT_OUT: Duration = Duration::from_secs(5);
/// `earliest` takes up a shift this long after `latest`, by when all leaders stamp with it (P3).
const SHIFT_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub(crate) struct Shift {
    /// It is in all timestamps above this one.
    #[n(0)]
    pub after: Timestamp,
    /// It includes the earlier shifts.
    #[n(1)]
    pub nanos: i64,
}

/// Asks a peer whether its time is near this interval. If so, it sends back `origin`.
#[derive(Debug, Encode, Decode)]
pub(crate) struct Probe {
    #[n(0)]
    earliest: i64,
    #[n(1)]
    latest: i64,
    /// When the sender started, by that interval. It stays the same unless the time jumps.
    #[n(2)]
    origin: i64,
}

pub(crate) struct Clock {
    nodes: u16,
    max_uncertainty: Duration,
    started: Instant,
    /// The last reading, neither checked nor shifted.
    raw: Option<Interval>,
    /// The origin that each peer last agreed with.
    agreed: BTreeMap<NodeId, i64>,
    /// The shift in `earliest`, and the one in `latest` with when it came.
    settled: i64,
    newest: (i64, Instant),
}

fn is_near(interval: Interval, other: Interval, tolerance: Duration) -> bool {
    interval.widened(tolerance).intersection(other).is_some()
}

impl Clock {
    pub fn new(nodes: u16, max_uncertainty: Duration, started: Instant) -> Self {
        Self {
            nodes,
            max_uncertainty,
            started,
            raw: None,
            agreed: BTreeMap::new(),
            settled: 0,
            newest: (0, started),
        }
    }

    fn uptime(&self, now: Instant) -> i64 {
        nanos(now - self.started)
    }

    fn still_agrees(&self, origin: i64, raw: Interval, now: Instant, tolerance: Duration) -> bool {
        let expected = origin.saturating_add(self.uptime(now));
        is_near(raw, Interval { earliest: expected, latest: expected }, tolerance)
    }

    pub fn read(&mut self, instant: Instant, raw: Option<Interval>, shifts: &[Shift]) -> Now {
        self.raw = raw;
        let shift = shifts.last().map_or(0, |shift| shift.nanos);
        if shift != self.newest.0 {
            self.newest = (shift, instant);
        } else if shift != self.settled && instant > self.newest.1 + SHIFT_DELAY {
            self.settled = shift;
        }
        let has_majority = |&raw: &Interval| {
            let peers = self
                .agreed
                .values()
                .filter(|&&origin| self.still_agrees(origin, raw, instant, TOLERANCE));
            peers.count() >= usize::from(self.nodes / 2)
        };
        let shifted = |raw: Interval| Interval {
            earliest: raw.earliest + self.settled,
            latest: raw.latest + shift,
        };
        Now { instant, interval: raw.filter(has_majority).map(shifted) }
    }

    /// Asks the peers that have not agreed, or whose agreement drift is wearing out.
    pub fn tick(&self, now: &Now, outbox: &mut Outbox) {
        let Some(raw @ Interval { earliest, latest }) = self.raw else { return };
        let origin = earliest.midpoint(latest) - self.uptime(now.instant);
        for peer in (0..self.nodes).map(NodeId) {
            let is_fresh = |&origin| self.still_agrees(origin, raw, now.instant, TOLERANCE / 4);
            if peer != outbox.node && !self.agreed.get(&peer).is_some_and(is_fresh) {
                outbox.send(peer, ShardId(0), Message::Probe(Probe { earliest, latest, origin }));
            }
        }
    }

    /// A peer whose time has moved away takes back its agreement. Otherwise a clock that stays ahead
    /// would stamp with each new shift, and so call for the next.
    pub fn probed(&mut self, by: NodeId, probe: Probe, outbox: &mut Outbox) {
        let Probe { earliest, latest, origin } = probe;
        match self.raw.map(|raw| is_near(raw, Interval { earliest, latest }, TOLERANCE)) {
            Some(true) => outbox.send(by, ShardId(0), Message::Agreed(origin)),
            Some(false) => drop(self.agreed.remove(&by)),
            None => {}
        }
    }

    pub fn agreed(&mut self, peer: NodeId, origin: i64) {
        self.agreed.insert(peer, origin);
    }

    /// The shift that brings the time up to `highest`, if the shards are too far ahead to wait for.
    pub fn shift_for(&self, highest: Timestamp, now: &Now) -> Option<Shift> {
        let (latest, patience) = (now.latest()?, LEAD_TO_WAIT_OUT + 4 * self.max_uncertainty);
        (highest > latest.plus(patience)).then(|| Shift {
            after: highest,
            nanos: self.newest.0 + highest.unix_nanos() - latest.unix_nanos(),
        })
    }
}

/// The timestamp that writes got when the reference showed this Unix time for the last time.
pub(crate) fn timestamp_at(shifts: &[Shift], unix_nanos: i64) -> Timestamp {
    let shifted = shifts
        .iter()
        .rev()
        .map(|shift| (shift.after, Timestamp::at(unix_nanos.saturating_add(shift.nanos))));
    shifted
        .filter_map(|(after, at)| (at > after).then_some(at))
        .next()
        .unwrap_or(Timestamp::at(unix_nanos))
}

pub(crate) fn unshift(shifts: &[Shift], stat: &mut Stat) {
    for (zxid, time) in [(stat.czxid, &mut stat.ctime), (stat.mzxid, &mut stat.mtime)] {
        let shift = shifts.iter().rfind(|shift| shift.after.zxid() < zxid);
        *time -= shift.map_or(0, |shift| shift.nanos / 1_000_000);
    }
}

pub(crate) fn unshift_reply(shifts: &[Shift], reply: &mut Reply) {
    match reply {
        _ if shifts.is_empty() => {}
        Reply::Stat(stat)
        | Reply::PathStat(_, stat)
        | Reply::Data(_, stat)
        | Reply::Acl(_, stat)
        | Reply::ChildrenStat(_, stat) => unshift(shifts, stat),
        Reply::Multi(results) => {
            for result in results {
                if let OpResult::Done { reply, .. } = result {
                    unshift_reply(shifts, reply);
                }
            }
        }
        _ => {}
    }
}
