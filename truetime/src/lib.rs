//! The time interval, and the shared page that carries it from sidecar to node.
//!
//! The sidecar's [`Writer`] publishes a [`Bound`]: an interval that held at one reading of the
//! raw monotonic clock, a drift rate and an expiry. The node's [`Reader`] ages it to the present
//! with no call to the sidecar, so the interval widens by itself if the sidecar stops.

mod anchor;
mod duration;
mod page;
mod raw;
mod reader;
mod writer;

use std::time::Duration;

pub use anchor::{Anchor, Bound, Unavailable};
pub use duration::{DurationError, parse_duration};
pub use page::boot_id;
pub use raw::{RawInstant, nanos};
pub use reader::Reader;
pub use writer::{Writer, WriterError};

/// Bounds on the reference's time, in nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub earliest: i64,
    pub latest: i64,
}

impl Interval {
    /// The distance between the ends, which is how long a commit wait lasts.
    pub fn width(self) -> Duration {
        Duration::from_nanos(self.latest.abs_diff(self.earliest))
    }

    /// Half the width: how far the reference can be from the middle.
    pub fn uncertainty(self) -> Duration {
        Duration::from_nanos(self.latest.abs_diff(self.earliest).div_ceil(2))
    }

    /// Moves each end outward by `margin`.
    pub fn widened(self, margin: Duration) -> Self {
        Self {
            earliest: self.earliest.saturating_sub(nanos(margin)),
            latest: self.latest.saturating_add(nanos(margin)),
        }
    }

    /// What both intervals allow, or `None` if they contradict each other.
    pub fn intersection(self, other: Self) -> Option<Self> {
        let earliest = self.earliest.max(other.earliest);
        let latest = self.latest.min(other.latest);
        (earliest <= latest).then_some(Self { earliest, latest })
    }
}
