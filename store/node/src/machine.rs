//! Passes what replication reports on to the core.

use std::rc::{Rc, Weak};
use std::time::Duration;

use bytes::Bytes;
use truekeeper_core::{Core, NodeId, Now, Restore, ShardId, Snapshot};
use truekeeper_raft::{GroupId, Machine, NodeIndex};

use crate::Node;

/// The node owns replication, which owns this.
pub(crate) struct Replicated(pub Weak<Node>);

impl Replicated {
    fn with_core(&self, call: impl FnOnce(&mut Core, &Now)) {
        self.0.upgrade().inspect(|node| node.with_core(call));
    }

    fn node(&self) -> Rc<Node> {
        self.0.upgrade().expect("replication takes no snapshot once its node is gone")
    }
}

impl Machine for Replicated {
    fn apply(&self, group: GroupId, term: u64, payload: Bytes) {
        if let Some(node) = self.0.upgrade().filter(|node| node.unreadable.borrow().is_none()) {
            let applied =
                node.with_core(|core, now| core.apply(ShardId(group), term, &payload, now));
            node.unreadable.replace(applied.err());
        }
    }

    fn snapshot(&self, group: GroupId) -> Box<dyn Iterator<Item = Vec<u8>>> {
        let node = self.node();
        assert!(node.unreadable.borrow().is_none(), "a shard that skipped an entry is never saved");
        let snapshot = node.core.borrow_mut().begin_snapshot(ShardId(group));
        Box::new(Chunks { node, snapshot })
    }

    fn restore(&self, group: GroupId) -> Box<dyn truekeeper_raft::Restore> {
        let node = self.node();
        let restore = node.core.borrow().begin_restore(ShardId(group));
        Box::new(Restoring { node, restore })
    }

    fn leader_changed(&self, group: GroupId, leader: Option<NodeIndex>, term: u64) {
        self.with_core(|core, now| {
            core.leader_changed(ShardId(group), leader.map(NodeId), term, now)
        });
    }

    fn message(&self, from: NodeIndex, payload: Bytes) {
        self.with_core(|core, now| {
            if let Err(error) = core.message(NodeId(from), &payload, now) {
                tracing::warn!(from, %error, "ignoring a peer's message");
            }
        });
    }

    fn peer_connected(&self, peer: NodeIndex) {
        self.with_core(|core, _| core.peer_connected(NodeId(peer)));
    }

    fn log_synced(&self, took: Duration) {
        self.0.upgrade().inspect(|node| node.metrics.log_sync.observe(took.as_secs_f64()));
    }
}

struct Chunks {
    node: Rc<Node>,
    snapshot: Snapshot,
}

impl Iterator for Chunks {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        self.node.core.borrow().next_chunk(&mut self.snapshot)
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        self.node.core.borrow_mut().end_snapshot(&self.snapshot);
    }
}

struct Restoring {
    node: Rc<Node>,
    restore: Restore,
}

impl truekeeper_raft::Restore for Restoring {
    fn chunk(&mut self, chunk: &[u8]) -> Result<(), String> {
        self.restore.chunk(chunk).map_err(|error| error.to_string())
    }

    fn finish(self: Box<Self>) -> Result<(), String> {
        let Self { node, restore } = *self;
        node.with_core(|core, now| core.finish_restore(restore, now));
        Ok(())
    }
}
