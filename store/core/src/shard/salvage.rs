//! Makes one tree of a single node's shards, after the other nodes were lost.
//!
//! Each shard is a prefix of its log, but the prefixes need not end at one moment. All that they
//! hold is kept, so a transaction may be on some of its shards only. What must hold of any tree is
//! then restored: a znode has a parent, and a parent lists exactly its children.
//!
//! Every session ends, since its client may have seen what is lost.

use std::collections::BTreeMap;
use std::mem;

use super::{Command, Effects, Entry, Place, Restore, Shard, Snapshot, Verdict};
use crate::codec::{self, FormatError};
use crate::ids::{StreamId, TransactionId};
use crate::tree::{Slot, State, Znode};
use crate::{Placement, ShardId, Timestamp, path};

/// It affects only the speed of lookups.
const HASH_SEED: u64 = 0;

pub struct Salvage {
    placement: Placement,
    shards: Vec<Shard>,
    /// The commits that any log tells of, also those that their coordinator has since forgotten.
    commits: BTreeMap<TransactionId, Commit>,
    /// Shares that a deposed leader prepared, and that cannot run as their commit says.
    misfits: usize,
}

struct Commit {
    at: Timestamp,
    /// Some or all of those that it belongs on.
    shards: Vec<ShardId>,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// For each shard, the Unix time in milliseconds up to which it has every write, or 0.
    pub complete_until: Vec<i64>,
    pub znodes: Vec<u64>,
    pub sessions: usize,
    pub ephemerals: u64,
    /// Transactions that committed, and that some of their shards lack.
    pub partial: usize,
    /// Shares of transactions with no known verdict. They are aborted.
    pub undecided: usize,
    /// Znodes whose parent is lost. They go, with all below them.
    pub orphans: Vec<String>,
}

impl Salvage {
    pub fn new(placement: Placement) -> Self {
        let shards = placement.shards().map(|id| Shard::new(id, HASH_SEED)).collect();
        Self { placement, shards, commits: BTreeMap::new(), misfits: 0 }
    }

    pub fn begin_restore(&self, shard: ShardId) -> Restore {
        Restore::new(shard, HASH_SEED)
    }

    pub fn finish_restore(&mut self, restore: Restore) {
        let shard = restore.finish();
        let id = shard.id;
        self.shards[id] = shard;
        self.note_decisions(id);
    }

    pub fn apply(&mut self, id: ShardId, term: u64, payload: &[u8]) -> Result<(), FormatError> {
        let entry: Entry = minicbor::decode(payload)?;
        codec::check_version(entry.version)?;
        if entry.place.term != term {
            return Ok(());
        }
        let shard = &mut self.shards[id];
        for command in entry.batches.iter().flat_map(|batch| codec::sequence(&batch.commands.0)) {
            if let Command::Finish(transaction, Verdict::Commit(at)) = command? {
                self.commits.entry(transaction).or_insert(Commit { at, shards: vec![at.shard()] });
            }
        }
        let mut effects = Effects::default();
        shard.apply(entry, StreamId::default(), &mut effects)?;
        self.misfits += effects.misfits;
        shard.tree.trim(Timestamp::MAX, 0);
        self.note_decisions(id);
        Ok(())
    }

    fn note_decisions(&mut self, id: ShardId) {
        for (&transaction, decision) in &self.shards[id].decided {
            if let Verdict::Commit(at) = decision.verdict {
                let shards = decision.participants.clone();
                self.commits.insert(transaction, Commit { at, shards });
            }
        }
    }

    /// Call it once, after the last entry of every shard.
    pub fn repair(&mut self) -> Findings {
        let mut findings = Findings {
            complete_until: self.shards.iter().map(|s| s.marks.last.unix_millis()).collect(),
            ..Findings::default()
        };
        self.end_transactions(&mut findings);
        let marks = self.shards.iter().map(|shard| shard.marks.last.max(shard.marks.bound));
        let at = marks.max().unwrap_or_default().next_on(ShardId(0));
        for shard in &mut self.shards {
            findings.sessions += shard.sessions.values().filter(|s| s.home.is_some()).count();
            findings.ephemerals += shard.tree.totals().ephemerals;
            for session in mem::take(&mut shard.sessions).into_keys() {
                shard.remove_all(shard.tree.owned_by(session).collect(), at);
            }
            // The new cluster's terms and streams begin afresh.
            (shard.marks.place, shard.marks.last) = (Place::default(), at);
            shard.streams.clear();
        }
        findings.orphans = self.remove_orphans(at);
        self.relink(at);
        findings.znodes = self.shards.iter().map(|shard| shard.tree.totals().znodes).collect();
        findings
    }

    fn end_transactions(&mut self, findings: &mut Findings) {
        // A shard that has run its share is at or above the commit's timestamp.
        let is_partial = |(id, commit): &(&TransactionId, &Commit)| {
            let mut shards = commit.shards.iter().map(|&shard| &self.shards[shard]);
            shards.any(|shard| shard.marks.last < commit.at && !shard.prepared.contains_key(id))
        };
        findings.partial = self.misfits + self.commits.iter().filter(is_partial).count();
        for shard in &mut self.shards {
            for id in Vec::from_iter(shard.prepared.keys().copied()) {
                let commit = self.commits.get(&id).map(|commit| Verdict::Commit(commit.at));
                findings.undecided += usize::from(commit.is_none());
                let mut effects = Effects::default();
                shard.finish(id, commit.unwrap_or(Verdict::Abort), &mut effects);
                findings.partial += effects.misfits;
            }
            shard.parked.clear();
            shard.decided.clear();
            shard.given_up.clear();
        }
    }

    /// Where the znode is, if it exists.
    fn find(&self, path: &str) -> Option<(ShardId, Slot)> {
        let shard = &self.shards[self.placement.shard_of(path)];
        let slot = shard.tree.find(path)?;
        shard.tree.state(slot).znode().map(|_| (shard.id, slot))
    }

    /// The znodes whose parent is on another shard.
    fn adrift(&self) -> impl Iterator<Item = String> {
        let paths = self.shards.iter().flat_map(|Shard { tree, .. }| {
            tree.children(Slot::ELSEWHERE).map(|slot| tree.path(slot))
        });
        paths.filter(|path| path != path::ROOT)
    }

    fn remove_orphans(&mut self, at: Timestamp) -> Vec<String> {
        let mut removed = Vec::new();
        loop {
            let orphans = self.adrift().filter(|path| self.find(path::parent(path)).is_none());
            let orphans = Vec::from_iter(orphans);
            if orphans.is_empty() {
                removed.sort();
                return removed;
            }
            for path in &orphans {
                let shard = &mut self.shards[self.placement.shard_of(path)];
                shard.remove_all(shard.tree.within(path, false).collect(), at);
            }
            removed.extend(orphans);
        }
    }

    /// A znode's own shard has the last word on whether it exists.
    fn relink(&mut self, at: Timestamp) {
        for id in self.placement.shards() {
            let tree = &self.shards[id].tree;
            let dangles = |&slot: &Slot| {
                tree.state(slot).znode().is_none() && self.find(&tree.path(slot)).is_none()
            };
            let dangling = tree.within(path::ROOT, true).filter(dangles).collect();
            self.shards[id].remove_all(dangling, at);
        }
        for path in Vec::from_iter(self.adrift()) {
            let (id, parent) = self.find(path::parent(&path)).expect("no orphan is left");
            let shard = &mut self.shards[id];
            if shard.tree.find(&path).is_none_or(|slot| !shard.tree.state(slot).exists()) {
                shard.tree.insert(&path, parent, State::Link(None), at);
                shard.count_child(parent, 1, at);
            }
        }
    }

    pub fn begin_snapshot(&mut self, shard: ShardId) -> Snapshot {
        self.shards[shard].begin_snapshot()
    }

    pub fn next_chunk(&self, snapshot: &mut Snapshot) -> Option<Vec<u8>> {
        self.shards[snapshot.shard].next_chunk(snapshot)
    }
}

impl Shard {
    /// Parents must come before their children.
    fn remove_all(&mut self, slots: Vec<Slot>, at: Timestamp) {
        for slot in slots.into_iter().rev() {
            self.tree.put(slot, State::Absent, at);
            self.count_child(self.tree.parent(slot), -1, at);
        }
    }

    fn count_child(&mut self, parent: Slot, difference: i32, at: Timestamp) {
        if let Some(znode) = self.tree.state(parent).znode() {
            let znode = Znode {
                children: znode.children + difference,
                creations: znode.creations.saturating_add(difference.max(0)),
                children_changed: at,
                ..znode.clone()
            };
            self.tree.put(parent, State::Present(znode), at);
        }
    }
}
