//! What applying an entry tells the rest of the node.

use truekeeper_wire::{ErrorCode, EventType, Stat};

use super::Verdict;
use crate::access::AclList;
use crate::codec::Blob;
use crate::tree::Slot;
use crate::{SessionId, Timestamp};

#[derive(Debug)]
pub(crate) struct Outcome {
    pub at: Timestamp,
    /// Each value comes with its operation's position.
    pub result: Result<Vec<(u32, Value)>, Failure>,
    /// How many znodes each recursive removal took, even if a later operation failed.
    pub cleared: Vec<(u32, u32)>,
    /// It met a lock.
    pub waited: bool,
}

#[derive(Debug)]
pub(crate) enum Value {
    Created(String, Stat),
    Changed(Stat),
    Read(Option<Blob>, Stat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub op: u32,
    pub stage: Stage,
    pub code: ErrorCode,
}

/// The order of one operation's checks, which may run on different shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Session,
    Subtree,
    Parent,
    Child,
}

#[derive(Debug)]
pub(crate) enum Answer {
    Ran(Outcome),
    /// To a `Resolve`, or to a `Decide` that came too late.
    Verdict(Verdict),
    Done,
    /// The command is in a snapshot that this replica took over, so its result is unknown.
    Lost,
}

/// A change that watches can fire on.
pub(crate) struct Change {
    pub at: Timestamp,
    pub op: u32,
    pub kind: EventType,
    /// Valid until the tree is next trimmed.
    pub slot: Slot,
    pub acl: AclList,
    /// How the znode's data grew.
    pub growth: i64,
}

#[derive(Default)]
pub(crate) struct Effects {
    pub changes: Vec<Change>,
    /// By command number, for this node's stream only.
    pub answers: Vec<(u64, Answer)>,
    /// Sessions homed here that began an epoch, or with `None`, ended.
    pub sessions: Vec<(SessionId, Option<u64>)>,
    /// Verdicts that did not fit the vote here. Only entries that never committed can cause one.
    pub misfits: usize,
}
