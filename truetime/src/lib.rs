//! The time interval, and the shared page that carries it from sidecar to node.

/// Bounds on the reference's time, in nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub earliest: i64,
    pub latest: i64,
}
