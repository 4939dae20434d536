//! What replication asks of the state that it replicates.

use std::time::Duration;

use bytes::Bytes;

use crate::{GroupId, NodeIndex};

/// The state of all groups on one node.
///
/// No method is called from inside a call to [`Replication`](crate::Replication), but any may be
/// called before [`Formed::start`](crate::Formed::start) returns. A payload is a view of a larger
/// buffer: copy what you keep for long.
pub trait Machine: 'static {
    /// Applies a committed entry. Entries come in log order, and `term` names one leader only.
    fn apply(&self, group: GroupId, term: u64, payload: Bytes);

    /// Returns the group's state as of this call, in chunks of about 256 KB.
    ///
    /// Applies go on between chunks. At most one iterator per group is live, and it is dropped
    /// before a restore of that group begins.
    fn snapshot(&self, group: GroupId) -> Box<dyn Iterator<Item = Vec<u8>>>;

    /// Begins to replace the group's state with a snapshot.
    fn restore(&self, group: GroupId) -> Box<dyn Restore>;

    /// Reports a change of leader or term. A new leader may not have applied all earlier entries.
    fn leader_changed(&self, group: GroupId, leader: Option<NodeIndex>, term: u64);

    /// Delivers what a peer passed to [`Replication::send`](crate::Replication::send).
    fn message(&self, from: NodeIndex, payload: Bytes);

    /// Reports a fresh connection. Earlier messages, in either direction, may have been lost.
    fn peer_connected(&self, peer: NodeIndex);

    /// Reports how long one write to the log took, with its `fdatasync`.
    fn log_synced(&self, _took: Duration) {}
}

/// Takes a snapshot's chunks, with the boundaries that they were produced with.
pub trait Restore {
    fn chunk(&mut self, chunk: &[u8]) -> Result<(), String>;

    /// Swaps the restored state in.
    fn finish(self: Box<Self>) -> Result<(), String>;
}
