//! The settings of one node.

use std::time::Duration;

use bytes::Bytes;

use crate::log::SECTOR;
use crate::{Error, GroupId, NodeIndex};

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

    pub(crate) fn check(&self) -> Result<(), Error> {
        let (timing, nodes) = (&self.timing, self.peers.len());
        let segment_bytes = self.retention.segment_bytes;
        let flaw = if nodes > usize::from(NodeIndex::MAX) || usize::from(self.index) >= nodes {
            format!("node index {} does not fit a list of {nodes} peers", self.index)
        } else if timing.heartbeat < Duration::from_millis(1)
            || timing.election_min < 2 * timing.heartbeat
            || timing.election_max < timing.election_min
        {
            "timing must have 1 ms <= heartbeat, and 2 heartbeats <= election_min <= election_max"
                .into()
        } else if segment_bytes <= SECTOR as u64 || !segment_bytes.is_multiple_of(SECTOR as u64) {
            format!("a segment of {segment_bytes} bytes is not two or more sectors of {SECTOR}")
        } else {
            return Ok(());
        };
        Err(Error::Settings(flaw))
    }

    pub(crate) fn nodes(&self) -> NodeIndex {
        self.peers.len() as NodeIndex
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = NodeIndex> {
        (0..self.nodes()).filter(|&index| index != self.index)
    }

    /// All nodes, in the order that they should lead `group`.
    pub(crate) fn succession(&self, group: GroupId) -> impl Iterator<Item = NodeIndex> {
        let first = group % self.nodes();
        (first..self.nodes()).chain(0..first)
    }
}

#[derive(Clone, Debug)]
pub struct Timing {
    /// The period of heartbeats and of all upkeep.
    pub heartbeat: Duration,
    /// A follower campaigns after twice a time in this range of silence. Each node has a time of
    /// its own, by its place in the group's succession, so that votes do not split.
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
        Self { segment_bytes: 16 << 20, snapshot_after_bytes: 48 << 20, cache_bytes: 8 << 20 }
    }
}
