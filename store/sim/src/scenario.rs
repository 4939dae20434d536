//! The cluster and the load that a seed stands for.

use std::time::Duration;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use truekeeper_core::Placement;
use truekeeper_raft::{NodeIndex, Retention};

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
    /// The farthest that either end of a node's interval is from the true time.
    pub uncertainty: Duration,
    /// Whether the faults include intervals that do not hold the true time.
    pub wrong_clocks: bool,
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
        let placement = Placement::new(pick(random, &[1, 2, 2, 3, 3, 4, 6]), &spread);
        Self {
            seed,
            nodes: pick(random, &[1, 3, 3, 3, 3, 3, 3, 5]),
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
            uncertainty: Duration::from_micros(pick(random, &[50, 2_000, 10_000, 40_000])),
            wrong_clocks: random.random_ratio(1, 8),
            clients: random.random_range(3..=7),
            pipeline: pick(random, &[2, 6, 12]),
            storms: 2,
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
