//! Readings of `CLOCK_MONOTONIC_RAW`, the one clock that nothing steps or slews.

use std::ops::{Add, Sub};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// A reading of `CLOCK_MONOTONIC_RAW`. It means nothing on another host or after a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RawInstant(i64);

impl RawInstant {
    /// Reads the clock through the vDSO, with no system call.
    #[inline]
    pub fn now() -> Self {
        let reading = clock_gettime(ClockId::MonotonicRaw);
        Self(reading.tv_sec * 1_000_000_000 + reading.tv_nsec)
    }

    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    /// Nanoseconds from `earlier` to `self`; negative if `earlier` is in fact later.
    pub const fn nanos_since(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }

    /// The time from `earlier` to `self`; zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier).max(0).unsigned_abs())
    }
}

impl Add<Duration> for RawInstant {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(nanos(span)))
    }
}

impl Sub<Duration> for RawInstant {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(span)))
    }
}

/// A duration in the unit of an [`Interval`](crate::Interval), saturating at 292 years.
pub fn nanos(span: Duration) -> i64 {
    i64::try_from(span.as_nanos()).unwrap_or(i64::MAX)
}
