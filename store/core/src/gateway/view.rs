//! The whole tree as one read sees it, from this node's replicas and without locks (P7).
//!
//! A read has a floor: all that its session has seen. It shows the tree as it was at one timestamp,
//! which is the floor or the last change that the answer depends on.

use crate::replica::Replica;
use crate::shard::{Key, Verdict};
use crate::tree::{Slot, State, Tree, Znode};
use crate::{Placement, SessionId, ShardId, Timestamp, path};

/// The shard's replica must get to this timestamp first.
pub(super) struct Behind(pub ShardId, pub Timestamp);

/// Which version of a znode to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pick {
    /// The newest one that needs no commit wait.
    Past,
    /// The one that a watch set now starts from.
    Newest,
    /// The one at the floor, after [`View::settle`].
    Floor,
}

pub(super) struct View<'a> {
    pub placement: &'a Placement,
    pub replicas: &'a [Replica],
    pub floor: Timestamp,
    /// The newest timestamp that is surely past.
    pub past: Timestamp,
    /// The read's timestamp so far.
    pub at: Timestamp,
}

pub(super) struct Found<'a> {
    pub tree: &'a Tree,
    pub slot: Slot,
    at: Timestamp,
    pub since: Timestamp,
    pub znode: &'a Znode,
}

impl<'a> Found<'a> {
    /// Each child, and whether it is ephemeral.
    pub fn children(&self) -> impl Iterator<Item = (Slot, bool)> + use<'a> {
        self.tree
            .children_at(self.slot, self.at)
            .map(|(child, state)| (child, state.owner().is_some()))
    }
}

/// The znodes left to visit. Each path is built only in its turn, since a long one has many copies.
pub(super) struct Walk<'a> {
    top: Option<String>,
    waiting: Vec<(&'a Tree, Slot)>,
}

impl<'a> Walk<'a> {
    pub fn new(top: &str) -> Self {
        Self { top: Some(top.into()), waiting: Vec::new() }
    }

    pub fn add(&mut self, tree: &'a Tree, slots: impl Iterator<Item = Slot>) {
        self.waiting.extend(slots.map(|slot| (tree, slot)));
    }

    pub fn next_path(&mut self) -> Option<String> {
        self.top.take().or_else(|| self.waiting.pop().map(|(tree, slot)| tree.path(slot)))
    }
}

impl<'a> View<'a> {
    /// Waits until `shards` have every write up to the floor.
    pub fn complete(&self, shards: impl IntoIterator<Item = ShardId>) -> Result<(), Vec<Behind>> {
        let behind =
            shards.into_iter().filter(|&shard| self.replicas[shard].safe_time() < self.floor);
        let behind: Vec<_> = behind.map(|shard| Behind(shard, self.floor)).collect();
        if behind.is_empty() { Ok(()) } else { Err(behind) }
    }

    /// Waits until all of `shards` can be read at the floor, which rises if its versions are gone.
    pub fn settle(&mut self, shards: &[ShardId]) -> Result<(), Vec<Behind>> {
        let oldest = shards.iter().map(|&shard| self.replicas[shard].shard.tree.oldest());
        self.floor = oldest.fold(self.floor, Timestamp::max);
        self.at = self.floor;
        self.complete(shards.iter().copied())
    }

    pub fn find(&mut self, path: &str, pick: Pick) -> Result<Option<Found<'a>>, Vec<Behind>> {
        let shard = self.placement.shard_of(path);
        let replica = &self.replicas[shard];
        let tree = &replica.shard.tree;
        let at = match pick {
            Pick::Past => self.floor.max(self.past).max(tree.oldest()),
            Pick::Newest => Timestamp::MAX,
            Pick::Floor => self.floor,
        };
        let slot = tree.find(path);
        let version = tree.version_at(slot, at);
        let shown = self.floor.max(version.since);
        let in_doubt = replica.shard.locked(|| Key::path(path)).is_some_and(|prepared| {
            // A commit that this node knows of may have been acknowledged. It is about to apply.
            let decision = self.replicas[prepared.terms.coordinator]
                .shard
                .decided
                .get(&prepared.terms.transaction);
            let committed =
                decision.is_some_and(|decision| matches!(decision.verdict, Verdict::Commit(_)));
            prepared.at < shown || (committed && pick != Pick::Floor)
        });
        if replica.horizon() < self.floor || in_doubt {
            return Err(vec![Behind(shard, self.floor)]);
        }
        self.at = self.at.max(shown);
        Ok(slot.zip(version.state.znode()).map(|(slot, znode)| Found {
            tree,
            slot,
            at,
            since: version.since,
            znode,
        }))
    }

    /// How many znodes the subtree has, and how many bytes of data, at the settled floor.
    pub fn measure(&self, top: &str) -> (u64, u64) {
        let (mut znodes, mut bytes, mut walk) = (0, 0, Walk::new(top));
        while let Some(path) = walk.next_path() {
            let tree = &self.replicas[self.placement.shard_of(&path)].shard.tree;
            let slot = tree.find(&path);
            if let (Some(slot), State::Present(znode)) =
                (slot, &tree.version_at(slot, self.floor).state)
            {
                znodes += 1;
                bytes += znode.bytes().len() as u64;
                walk.add(tree, tree.children_at(slot, self.floor).map(|(child, _)| child));
            }
        }
        (znodes, bytes)
    }

    /// The session's ephemerals at the settled floor.
    pub fn ephemerals(&self, session: SessionId, shards: &[ShardId], prefix: &str) -> Vec<String> {
        let prefix = if prefix.trim().is_empty() { path::ROOT } else { prefix };
        let trees = shards.iter().map(|&shard| &self.replicas[shard].shard.tree);
        let paths = trees.flat_map(|tree| tree.ephemerals_at(session, self.floor));
        paths.filter(|path| path.starts_with(prefix)).collect()
    }
}
