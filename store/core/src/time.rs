//! Timestamps, and the time as the core is told it.

use std::time::{Duration, Instant};

use minicbor::{Decode, Encode};
use truetime::Interval;

use crate::ShardId;

/// 2020-01-01, in Unix nanoseconds. Timestamps last for 73 years from then.
const EPOCH: i64 = 1_577_836_800_000_000_000;
/// A tick is 256 ns. A shard can take one write per tick without running ahead of the clock.
const TICK_BITS: u32 = 8;
const SHARD_BITS: u32 = 10;

/// A write's place in the global order, and its zxid.
///
/// The high bits count ticks and the low bits name the shard, so two shards never pick the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Timestamp(#[n(0)] i64);

impl Timestamp {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);

    pub fn from_zxid(zxid: i64) -> Self {
        Self(zxid.max(0))
    }

    pub fn zxid(self) -> i64 {
        self.0
    }

    pub fn shard(self) -> ShardId {
        ShardId((self.0 & ((1 << SHARD_BITS) - 1)) as u16)
    }

    /// The start of the tick that holds this Unix time.
    pub(crate) fn at(unix_nanos: i64) -> Self {
        let ticks = unix_nanos.saturating_sub(EPOCH) >> TICK_BITS;
        Self(ticks.clamp(0, i64::MAX >> SHARD_BITS) << SHARD_BITS)
    }

    pub(crate) fn unix_nanos(self) -> i64 {
        ((self.0 >> SHARD_BITS) << TICK_BITS) + EPOCH
    }

    /// The built-in znodes have timestamp zero, and show time zero.
    pub fn unix_millis(self) -> i64 {
        if self == Self::ZERO { 0 } else { self.unix_nanos() / 1_000_000 }
    }

    /// The lowest timestamp of `shard` above this one.
    pub(crate) fn next_on(self, shard: ShardId) -> Self {
        let same_tick = (self.0 >> SHARD_BITS << SHARD_BITS) | i64::from(shard.0);
        Self(if same_tick > self.0 { same_tick } else { same_tick + (1 << SHARD_BITS) })
    }

    /// The timestamp of a convoy's write, counted from the first, which has this one.
    pub(crate) fn at_turn(self, turn: u16) -> Self {
        Self(self.0 + (i64::from(turn) << SHARD_BITS))
    }

    pub(crate) fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(ticks(span)))
    }

    pub(crate) fn minus(self, span: Duration) -> Self {
        Self((self.0 - ticks(span)).max(0))
    }
}

fn ticks(span: Duration) -> i64 {
    i64::try_from((span.as_nanos() >> TICK_BITS) << SHARD_BITS).unwrap_or(i64::MAX)
}

/// One reading of a node's clocks, taken after the input that it comes with has arrived.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    /// `None` while the time has no bound.
    pub interval: Option<Interval>,
}

impl Now {
    /// A timestamp above all that anyone has been shown (the start rule).
    pub(crate) fn latest(&self) -> Option<Timestamp> {
        self.interval.map(|interval| Timestamp::at(interval.latest + (1 << TICK_BITS)))
    }

    /// The newest timestamp that is surely in the past (commit wait).
    pub(crate) fn past(&self) -> Option<Timestamp> {
        self.interval.map(|interval| Timestamp::from_zxid(Timestamp::at(interval.earliest).0 - 1))
    }

    /// How long until `timestamp` is surely in the past.
    pub(crate) fn until_past(&self, timestamp: Timestamp) -> Option<Duration> {
        let nanos = timestamp.unix_nanos() + (1 << TICK_BITS) - self.interval?.earliest;
        Some(Duration::from_nanos(nanos.max(0) as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn now(earliest: i64, latest: i64) -> Now {
        Now { instant: Instant::now(), interval: Some(Interval { earliest, latest }) }
    }

    #[test]
    fn a_write_is_past_only_once_no_clock_can_stamp_below_it() {
        let start = 1_800_000_000_000_000_123;
        let write = now(start, start).latest().unwrap().next_on(ShardId(1023));
        let wait = now(start, start).until_past(write).unwrap().as_nanos() as i64;
        assert!(now(start + wait - 1, start + wait).past().unwrap() < write);
        let then = now(start + wait, start + wait);
        assert!(then.past().unwrap() >= write && then.latest().unwrap() > write);
        assert_eq!(write.unix_millis(), 1_800_000_000_000);
    }

    #[test]
    fn timestamps_rise_and_name_their_shard() {
        let mut last = Timestamp::ZERO;
        for shard in [0, 0, 5, 3, 3, 1023, 0].map(ShardId) {
            let next = last.next_on(shard);
            assert!(next > last);
            assert_eq!(next.shard(), shard);
            last = next;
        }
    }
}
