//! The cluster and the load that a seed stands for.

use std::time::Duration;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use truekeeper_core::Placement;
use truekeeper_raft::{NodeIndex, Retention};

use crate::sidecar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// Either end of a node's interval is anywhere up to this far from the true time.
    Utc { uncertainty: Duration },
    /// The sidecars' own clocks.
    Cluster,
}

impl Reference {
    pub(crate) fn max_uncertainty(self) -> Duration {
        match self {
            Self::Utc { uncertainty } => uncertainty,
            Self::Cluster => sidecar::MAX_UNCERTAINTY,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub nodes: NodeIndex,
    pub placement: Placement,
    pub retention: Retention,
    pub history_age: Duration,
    pub history_bytes: usize,
    /// The longest one-way delay between nodes, and the longest sync of a healthy disk.
    pub latency: Duration,
    pub sync_time: Duration,
    pub reference: Reference,
    /// Whether the faults include intervals that do not hold the true time.
    pub wrong_clocks: bool,
    /// Whether they include nodes that are out of room.
    pub full_disks: bool,
    pub clients: usize,
    /// The most requests that a client has in flight.
    pub pipeline: usize,
    pub storms: usize,
}

impl Scenario {
    pub fn of(seed: u64) -> Self {
        let random = &mut SmallRng::seed_from_u64(seed);
        let spread = pick::<&[&str]>(random, &[&[], &["/*"], &["/*"], &["/a", "/*/x"]]);
        let spread = Vec::from_iter(spread.iter().map(|&pattern| pattern.to_owned()));
        let placement = Placement::new(pick(random, &[1, 2, 2, 2, 2, 3, 3, 4]), &spread);
        Self {
            seed,
            nodes: pick(random, &[1, 1, 3, 3, 3, 3, 3, 3, 3, 5]),
            placement: placement.expect("the patterns are paths"),
            retention: Retention {
                segment_bytes: 16 << 10,
                snapshot_after_bytes: pick(random, &[4 << 10, 16 << 10, 256 << 10]),
                cache_bytes: pick(random, &[2 << 10, 1 << 20]),
            },
            history_age: Duration::from_secs(pick(random, &[1, 900])),
            history_bytes: pick(random, &[0, 2 << 10, 16 << 10, 32 << 20]),
            latency: Duration::from_millis(pick(random, &[0, 1, 2, 8])),
            sync_time: Duration::from_millis(pick(random, &[1, 2, 8])),
            reference: match pick(random, &[0, 0, 50, 2_000, 10_000, 40_000]) {
                0 => Reference::Cluster,
                micros => Reference::Utc { uncertainty: Duration::from_micros(micros) },
            },
            wrong_clocks: random.random_ratio(1, 8),
            full_disks: random.random_ratio(1, 8),
            clients: random.random_range(3..=5),
            pipeline: pick(random, &[2, 6, 12]),
            storms: 1 + usize::from(random.random_ratio(1, 16)),
        }
    }
}

pub(crate) fn pick<T: Copy>(random: &mut SmallRng, choices: &[T]) -> T {
    *choices.choose(random).expect("there is a choice")
}

/// Up to `longest`, in the whole milliseconds that tokio's timers count.
pub(crate) fn up_to(random: &mut SmallRng, longest: Duration) -> Duration {
    Duration::from_millis(random.random_range(0..=longest.as_millis() as u64))
}
