//! What a shard's log holds. These types are a stored format: add to them, never renumber.

use minicbor::{Decode, Encode};

use super::Key;
use crate::access::{AclList, Caller};
use crate::clock::Shift;
use crate::codec::Blob;
use crate::ids::{StreamId, TransactionId};
use crate::tree::Lifetime;
use crate::{NodeId, SessionId, ShardId, Timestamp};

#[derive(Debug, Encode, Decode)]
pub(crate) struct Entry {
    #[n(0)]
    pub version: u16,
    /// An entry that lands in another term than its leader meant is void.
    #[n(1)]
    pub place: Place,
    /// Every write in the entry gets at least this timestamp.
    #[n(2)]
    pub stamp: Timestamp,
    /// The leader may close timestamps up to here, so later leaders stay above it.
    #[n(3)]
    pub bound: Timestamp,
    /// Sessions whose clients have gone silent.
    #[n(4)]
    pub expired: Vec<Fence>,
    #[n(5)]
    pub batches: Vec<Batch>,
}

/// A leader counts its entries from 1 in each term.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) struct Place {
    #[n(0)]
    pub term: u64,
    #[n(1)]
    pub count: u64,
}

/// Consecutive commands of one node's stream.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Batch {
    #[n(0)]
    pub node: NodeId,
    #[n(1)]
    pub stream: StreamId,
    /// The first batch opens its stream only in place of this one, so a dead process's late batch
    /// cannot oust its successor.
    #[n(2)]
    pub replaces: StreamId,
    /// The number of the first command.
    #[n(3)]
    pub first: u64,
    #[n(4)]
    pub commands: Blob,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) enum Command {
    /// A write on this shard alone.
    #[n(0)]
    Run(#[n(0)] Work),
    /// Locks what the work touches, and votes.
    #[n(1)]
    Prepare(#[n(0)] Work, #[n(1)] Participation),
    /// Runs the last shard's work and decides the transaction in one step.
    #[n(2)]
    Decide(#[n(0)] Work, #[n(1)] Coordination),
    #[n(3)]
    Finish(#[n(0)] TransactionId, #[n(1)] Verdict),
    /// Asks the coordinator for its verdict on what was prepared at this timestamp.
    #[n(4)]
    Resolve(#[n(0)] TransactionId, #[n(1)] Timestamp),
    /// Drops a verdict that every participant has.
    #[n(5)]
    Forget(#[n(0)] TransactionId),
    /// To shard 0.
    #[n(6)]
    Shift(#[n(0)] Shift),
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Participation {
    #[n(0)]
    pub transaction: TransactionId,
    #[n(1)]
    pub coordinator: ShardId,
    /// How long the participant waits before it asks the coordinator.
    #[n(2)]
    pub patience_millis: u32,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Coordination {
    #[n(0)]
    pub transaction: TransactionId,
    #[n(1)]
    pub participants: Vec<ShardId>,
    /// Each participant's prepare timestamp.
    #[n(2)]
    pub prepared: Vec<Timestamp>,
    /// A participant voted no. The work still runs, as it may fail at an earlier operation.
    #[n(3)]
    pub doomed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) enum Verdict {
    #[n(0)]
    Commit(#[n(0)] Timestamp),
    /// An operation fails at this timestamp, so its cause must hold until then.
    #[n(1)]
    Fail(#[n(0)] Timestamp),
    /// Nothing happened, and the gateway may try again.
    #[n(2)]
    Abort,
}

/// A session on one of its connections. Each resumption raises the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) struct Fence {
    #[n(0)]
    pub session: SessionId,
    #[n(1)]
    pub epoch: u64,
}

/// One shard's share of a write, or of a convoy of writes. All of it takes effect, or none.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Work {
    #[n(0)]
    pub fence: Option<Fence>,
    /// The write's timestamp is above this one.
    #[n(1)]
    pub floor: Timestamp,
    #[n(2)]
    pub caller: Caller,
    #[n(3)]
    pub steps: Vec<Step>,
    /// That of the convoy's last write, on whichever shard.
    #[n(4)]
    pub last_turn: u16,
    /// Paths that the session reads just before this write, which waits for their locks too.
    #[n(5)]
    pub read_before: Vec<Key>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Step {
    /// The operation's position in its multi.
    #[n(0)]
    pub op: u32,
    #[n(1)]
    pub action: Action,
    /// The write's position in its convoy. Each turn takes the timestamp after the one before.
    #[n(2)]
    pub turn: u16,
}

/// Which of a znode and its parent this shard holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum Side {
    #[n(0)]
    Both,
    #[n(1)]
    Parent,
    #[n(2)]
    Child,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) enum Action {
    #[n(0)]
    Create(#[n(0)] Create),
    #[n(1)]
    Delete(#[n(0)] Delete),
    #[n(2)]
    SetData(#[n(0)] SetData),
    #[n(3)]
    SetAcl(#[n(0)] Target, #[n(1)] AclList),
    #[n(4)]
    Check(#[n(0)] Target),
    #[n(5)]
    CheckAbsent(#[n(0)] Target),
    #[n(6)]
    Clear(#[n(0)] Clear),
    /// Fails with this code, which the gateway found without the tree.
    #[n(7)]
    Refuse(#[n(0)] i32),
    #[n(8)]
    Session(#[n(0)] SessionAction),
    #[n(9)]
    Read(#[n(0)] Target),
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Target {
    #[n(0)]
    pub path: String,
    /// -1 matches any.
    #[n(1)]
    pub version: i32,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Create {
    #[n(0)]
    pub path: String,
    #[n(1)]
    pub side: Side,
    #[n(2)]
    pub data: Option<Blob>,
    #[n(3)]
    pub acl: AclList,
    #[n(4)]
    pub lifetime: Lifetime,
    #[n(5)]
    pub sequential: bool,
    /// An existing znode is no error.
    #[n(6)]
    pub if_absent: bool,
    #[n(7)]
    pub over_quota: bool,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Delete {
    #[n(0)]
    pub target: Target,
    #[n(1)]
    pub side: Side,
    #[n(2)]
    pub when: When,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum When {
    #[n(0)]
    Always,
    /// Only a container or TTL znode whose time has come.
    #[n(1)]
    Due,
    /// An absent znode is no error.
    #[n(2)]
    Present,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct SetData {
    #[n(0)]
    pub target: Target,
    #[n(1)]
    pub data: Option<Blob>,
    #[n(2)]
    pub over_quota: bool,
}

/// Deletes all that this shard holds below a path.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Clear {
    #[n(0)]
    pub path: String,
    /// More znodes than this are an error.
    #[n(1)]
    pub limit: u32,
    /// The subtree can reach other shards.
    #[n(2)]
    pub spans: bool,
}

/// `listed` is how many shards the sender takes the home to list. That list only grows.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) enum SessionAction {
    #[n(0)]
    Open(#[n(0)] Home),
    /// On the home: lists the shards that the session joins.
    #[n(1)]
    List(#[n(0)] Vec<ShardId>),
    #[n(2)]
    Join,
    #[n(3)]
    Resume {
        #[n(0)]
        listed: usize,
        #[n(1)]
        timeout_millis: u32,
    },
    #[n(4)]
    Close {
        #[n(0)]
        listed: usize,
    },
}

/// What only a session's home shard knows of it.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Home {
    #[n(0)]
    pub timeout_millis: u32,
    #[n(1)]
    pub password: Blob,
    /// Those that hold a record of the session, the home included.
    #[n(2)]
    pub shards: Vec<ShardId>,
    /// It can only be closed now.
    #[n(3)]
    pub expired: bool,
}
