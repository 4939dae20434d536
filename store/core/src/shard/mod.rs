//! A shard's replicated state, and how an entry changes it.
//!
//! Invariants:
//! - The state depends on the log alone.
//! - A write's timestamp is above `last`, its floor and its entry's stamp. Only a prepared
//!   transaction commits at or below `last`, and then above its prepare timestamp (P2).
//! - Each command of a stream is applied once, in order. One that meets a lock is parked, and its
//!   session's later ones park behind it (P4).

mod command;
mod execution;
mod locks;
mod outcome;
mod salvage;
mod sessions;
mod snapshot;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use minicbor::{Decode, Encode};

pub(crate) use command::*;
pub(crate) use locks::Key;
pub(crate) use outcome::{Answer, Change, Effects, Failure, Outcome, Stage, Value};
pub use salvage::{Findings, Salvage};
pub(crate) use sessions::Session;
pub use snapshot::{Restore, Snapshot};

use crate::access::AclList;
use crate::clock::Shift;
use crate::codec::{self, Blob, FormatError};
use crate::ids::{Map, StreamId, TransactionId};
use crate::tree::{Slot, State, Tree, Znode};
use crate::{NodeId, SessionId, ShardId, Timestamp, path};
use locks::Locks;
use transactions::{Decision, Prepared};

#[derive(Clone, Debug, Default, Encode, Decode)]
pub(crate) struct Marks {
    #[n(0)]
    pub place: Place,
    /// No new write gets a timestamp at or below this one.
    #[n(1)]
    pub last: Timestamp,
    /// No leader has closed a timestamp above this one.
    #[n(2)]
    pub bound: Timestamp,
    /// An undecided transaction that was prepared at or below this has been aborted.
    #[n(3)]
    aborted: Timestamp,
    /// In rising order, and on shard 0 only.
    #[n(4)]
    pub shifts: Vec<Shift>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub(crate) struct StreamPosition {
    #[n(0)]
    pub stream: StreamId,
    #[n(1)]
    pub number: u64,
}

#[derive(Clone, Debug, Encode, Decode)]
struct Parked {
    #[n(0)]
    origin: StreamPosition,
    #[n(1)]
    command: Command,
    #[n(2)]
    keys: Vec<Key>,
}

pub(crate) struct Shard {
    pub id: ShardId,
    pub tree: Tree,
    pub marks: Marks,
    pub sessions: Map<SessionId, Session>,
    pub prepared: BTreeMap<TransactionId, Prepared>,
    pub decided: BTreeMap<TransactionId, Decision>,
    /// Transactions that a participant gave up on, by its prepare timestamp, until `marks` covers them.
    given_up: BTreeSet<(Timestamp, TransactionId)>,
    /// Each node's stream and the number of its next command.
    streams: BTreeMap<NodeId, StreamPosition>,
    parked: Vec<Parked>,
    locks: Locks,
    /// Parked work may be able to run. False between entries.
    unlocked: bool,
}

impl Shard {
    pub fn new(id: ShardId, hash_seed: u64) -> Self {
        let mut shard = Self::without_znodes(id, Marks::default(), hash_seed);
        if id == ShardId(0) {
            add_built_ins(&mut shard.tree);
        }
        shard
    }

    fn without_znodes(id: ShardId, marks: Marks, hash_seed: u64) -> Self {
        Self {
            id,
            tree: Tree::new(hash_seed, marks.last),
            marks,
            sessions: Map::default(),
            prepared: BTreeMap::new(),
            decided: BTreeMap::new(),
            given_up: BTreeSet::new(),
            streams: BTreeMap::new(),
            parked: Vec::new(),
            locks: Locks::default(),
            unlocked: false,
        }
    }

    pub fn stream_of(&self, node: NodeId) -> StreamPosition {
        self.streams.get(&node).copied().unwrap_or_default()
    }

    /// The session's epoch and home record, if this shard is its home.
    pub fn homed(&self, id: SessionId) -> Option<(Fence, &Home)> {
        let session = self.sessions.get(&id)?;
        Some((Fence { session: id, epoch: session.epoch }, session.home.as_ref()?))
    }

    /// Answers go to `effects` only for the stream `own`.
    pub fn apply(
        &mut self,
        entry: Entry,
        own: StreamId,
        effects: &mut Effects,
    ) -> Result<(), FormatError> {
        let marks = &mut self.marks;
        if entry.place.term != marks.place.term {
            marks.last = marks.last.max(marks.bound);
        }
        marks.place = entry.place;
        marks.last = marks.last.max(entry.stamp);
        marks.bound = marks.bound.max(entry.bound);
        self.fold_given_up();

        for fence in entry.expired {
            self.expire(fence, effects);
        }
        for batch in entry.batches {
            let current = self.stream_of(batch.node);
            let mut origin = StreamPosition { stream: batch.stream, number: batch.first };
            let opens = batch.first == 0 && current.stream == batch.replaces;
            if origin != current && !opens {
                continue;
            }
            for command in codec::sequence(&batch.commands.0) {
                self.attempt(origin, command?, false, own, effects);
                origin.number += 1;
            }
            self.streams.insert(batch.node, origin);
        }
        if mem::take(&mut self.unlocked) {
            self.locks.clear_reservations();
            for parked in mem::take(&mut self.parked) {
                if self.locks.conflict(&parked.keys) {
                    self.park(parked);
                } else {
                    self.attempt(parked.origin, parked.command, true, own, effects);
                }
            }
        }
        Ok(())
    }

    fn attempt(
        &mut self,
        origin: StreamPosition,
        command: Command,
        waited: bool,
        own: StreamId,
        effects: &mut Effects,
    ) {
        match self.execute(&command, effects) {
            Ok(mut answer) if origin.stream == own => {
                if let Answer::Ran(outcome) = &mut answer {
                    outcome.waited = waited;
                }
                effects.answers.push((origin.number, answer));
            }
            Ok(_) => {}
            Err(keys) => self.park(Parked { origin, command, keys }),
        }
    }

    fn park(&mut self, parked: Parked) {
        self.locks.reserve(&parked.keys);
        self.parked.push(parked);
    }

    /// A locked session is left alone, since prepared work must still pass its fence. The leader
    /// asks again.
    fn expire(&mut self, fence: Fence, effects: &mut Effects) {
        let unlocked = self.locks.holder(Key::session(fence.session)).is_none();
        let session = self.sessions.get_mut(&fence.session);
        let session = session.filter(|session| unlocked && session.epoch == fence.epoch);
        if let Some(home) = session.and_then(|session| session.home.as_mut()) {
            home.expired = true;
            effects.sessions.push((fence.session, None));
        }
    }
}

fn add_built_ins(tree: &mut Tree) {
    let read_only = AclList::new(vec![truekeeper_wire::Acl::anyone(truekeeper_wire::Acl::READ)]);
    let empty = Znode { data: Some(Blob::default()), ..Znode::default() };
    let mut add =
        |path, parent, znode| tree.insert(path, parent, State::Present(znode), Timestamp::ZERO);
    let root = add(path::ROOT, Slot::ELSEWHERE, Znode { children: 1, ..empty.clone() });
    let system = add(path::SYSTEM, root, Znode { children: 2, ..empty.clone() });
    add(path::QUOTAS, system, empty.clone());
    // It names no server, since Curator would swap its connection string for those addresses.
    add(path::CONFIG, system, Znode { acl: read_only, version: -1, acl_version: -1, ..empty });
}
