//! The settings of one node.

use std::time::Duration;

use bytes::Bytes;

use crate::NodeIndex;

/// The largest payload of an entry or a message, and the largest chunk of a snapshot.
pub const MAX_PAYLOAD_BYTES: usize = 32 << 20;

#[derive(Clone, Debug)]
pub struct Config {
    /// This node's position in `peers`.
    pub index: NodeIndex,
    /// The `HOST:PORT` of every node, this one included.
    pub peers: Vec<String>,
    /// What all nodes must agree on to found a cluster. After that, the stored charter wins.
    pub charter: Bytes,
    /// The source of all randomness. It must differ at each start: a wiped node draws its new
    /// identity from it.
    pub seed: u64,
    pub timing: Timing,
    pub retention: Retention,
}

impl Config {
    /// The default settings, with a seed from the operating system.
    pub fn new(index: NodeIndex, peers: Vec<String>, charter: Bytes) -> Self {
        let (timing, retention) = Default::default();
        Self { index, peers, charter, seed: rand::random(), timing, retention }
    }
}

#[derive(Clone, Debug)]
pub struct Timing {
    /// The period of heartbeats and of all upkeep.
    pub heartbeat: Duration,
    /// A follower campaigns after `election_max` of silence plus a random time in this range.
    pub election_min: Duration,
    pub election_max: Duration,
    /// A connection that is silent for this long is closed.
    pub liveness: Duration,
    /// How long a node must be connected and eligible before it gets its groups back.
    pub settle: Duration,
    /// A node gives up its leaderships while one `fdatasync` takes longer than this.
    pub disk_stall: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            heartbeat: Duration::from_millis(125),
            election_min: Duration::from_millis(500),
            election_max: Duration::from_millis(800),
            liveness: Duration::from_secs(3),
            settle: Duration::from_secs(3),
            disk_stall: Duration::from_secs(2),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Retention {
    /// The size of a log segment. A data folder keeps the value that it was created with.
    pub segment_bytes: u64,
    /// A group takes a snapshot once its log has grown by this much, and by its snapshot's size.
    pub snapshot_after_bytes: u64,
    /// How much of the log, already on disk, may also stay in memory.
    pub cache_bytes: usize,
}

impl Default for Retention {
    fn default() -> Self {
        Self { segment_bytes: 16 << 20, snapshot_after_bytes: 48 << 20, cache_bytes: 32 << 20 }
    }
}
