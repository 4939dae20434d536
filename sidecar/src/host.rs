//! Readings of this host's clocks.

use rustix::time::{ClockId, Timespec, clock_gettime};
use truetime::RawInstant;

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The raw clock, and the time of day a moment before it.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub raw: RawInstant,
    pub time_of_day: i64,
}

impl Now {
    pub fn read() -> Self {
        let time_of_day = read(ClockId::Realtime);
        Self { raw: RawInstant::now(), time_of_day }
    }

    /// What to add to the raw clock to get the time of day. It errs low.
    pub fn day_offset(self) -> i64 {
        self.time_of_day - self.raw.as_nanos()
    }
}

/// Notices a suspend, during which the raw clock stands still.
pub struct SuspendWatch {
    slept_at_most: i64,
}

impl SuspendWatch {
    pub fn new() -> Self {
        let awake = read(ClockId::Monotonic);
        Self { slept_at_most: read(ClockId::Boottime) - awake }
    }

    /// Whether the host was suspended since the last call. The order of the reads makes sure that
    /// a delay between them never looks like a suspend.
    pub fn woke(&mut self) -> bool {
        let slept_at_least = read(ClockId::Boottime) - read(ClockId::Monotonic);
        let woke = slept_at_least > self.slept_at_most;
        *self = Self::new();
        woke
    }
}

fn read(clock: ClockId) -> i64 {
    as_nanos(clock_gettime(clock))
}

pub fn as_nanos(reading: Timespec) -> i64 {
    reading.tv_sec * NANOS_PER_SECOND + reading.tv_nsec
}
