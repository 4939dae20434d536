//! What a node knows of each group.

use minicbor::{Decode, Encode};

use crate::{GroupId, NodeIndex};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupStatus {
    pub group: GroupId,
    /// `None` also when the last known leader is out of reach, or has lost its majority.
    pub leader: Option<NodeIndex>,
    pub term: u64,
    /// The index of the last entry that this node applied.
    pub applied: u64,
    /// One for each node, as the leader last saw them.
    pub replicas: Vec<ReplicaStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ReplicaStatus {
    #[n(0)]
    pub index: NodeIndex,
    /// False while a node that lost its data is being refilled.
    #[n(1)]
    pub voter: bool,
    /// Connected to the leader, and holding all that was committed a moment ago.
    #[n(2)]
    pub caught_up: bool,
}
