//! The types that openraft is instantiated with.

use std::fmt;

use bytes::Bytes;
use openraft::impls::{OneshotResponder, leader_id_std};
use openraft::type_config::alias;

use crate::NodeIndex;
use crate::state_machine::StateMachine;

openraft::declare_raft_types!(
    pub Types:
        D = Proposal,
        R = (),
        NodeId = NodeId,
        Node = (),
        // With this kind of id, a term has at most one leader.
        LeaderId = leader_id_std::LeaderId<u64, NodeId>,
        AsyncRuntime = crate::runtime::Runtime,
        Responder<T> = OneshotResponder<Self, T>,
);

pub type Raft = openraft::Raft<Types, StateMachine>;
pub type Entry = alias::EntryOf<Types>;
pub type Payload = alias::PayloadOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
pub type Membership = alias::MembershipOf<Types>;
pub type StoredMembership = alias::StoredMembershipOf<Types>;
pub type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub type Term = alias::CommittedLeaderIdOf<Types>;

/// A Raft member is a data folder. A node that loses its folder comes back as a stranger, so it
/// is never taken for the member whose votes and entries it has forgotten.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId {
    pub index: NodeIndex,
    pub incarnation: u64,
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{:016x}", self.index, self.incarnation)
    }
}

/// Prints as its length, since openraft logs entries and they hold users' data.
#[derive(Clone, PartialEq, Eq)]
pub struct Proposal(pub Bytes);

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub fn log_id(term: u64, index: u64) -> LogId {
    LogId::new(Term::new(term), index)
}
