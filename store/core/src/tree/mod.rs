//! One shard's part of the znode tree, with its recent versions.
//!
//! Invariants:
//! - The changes to one path have rising timestamps. Creating or deleting a child changes its parent.
//! - An entry that exists is in its parent's list, or in that of [`Slot::ELSEWHERE`].
//! - An absent entry stays only while the history holds a record of it.
//! - An entry goes before its parent's, whose path it needs: its deletion is the older record.

mod history;
mod indexes;
mod pages;
#[cfg(test)]
mod tests;
mod transfer;
mod versions;
mod znode;

use std::hash::BuildHasher;
use std::mem;

use compact_str::CompactString;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

pub(crate) use history::Position;
pub use indexes::Totals;
pub(crate) use transfer::{Cursor, Stored};
pub(crate) use znode::{Lifetime, State, Znode};

use crate::Timestamp;
use crate::access::AclList;
use history::History;
use indexes::{AclPool, Indexes};
use pages::Pages;

/// Where an entry is in memory. It differs between replicas, so nothing may depend on its order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(u32);

impl Slot {
    /// Stands in for every parent that is on another shard. It also ends each list of children.
    pub const ELSEWHERE: Self = Self(0);
}

#[derive(Clone, Default)]
pub(crate) struct Version {
    pub state: State,
    /// When the path took this state.
    pub since: Timestamp,
    /// The record of the version before.
    previous: Position,
}

#[derive(Default)]
struct Entry {
    /// What the path adds to that of `parent`. For [`Slot::ELSEWHERE`] that is all of it.
    tail: CompactString,
    current: Version,
    parent: Slot,
    first_child: Slot,
    before: Slot,
    after: Slot,
}

pub(crate) struct Tree {
    entries: Pages<Entry>,
    free: Vec<Slot>,
    /// Slots with half their path's hash, so that growing the table reads no entry.
    by_path: HashTable<(Slot, u32)>,
    hasher: FixedState,
    history: History,
    /// The version of every path that has no entry: absent since the last forgotten deletion.
    unknown: Version,
    indexes: Indexes,
    acls: AclPool,
}

fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Tree {
    /// An empty tree that knows nothing of the time before `oldest`.
    pub fn new(hash_seed: u64, oldest: Timestamp) -> Self {
        let mut entries = Pages::default();
        assert_eq!(entries.push(Entry::default()), Slot::ELSEWHERE);
        Self {
            entries,
            free: Vec::new(),
            by_path: HashTable::new(),
            hasher: FixedState::with_seed(hash_seed),
            history: History::new(oldest),
            unknown: Version { since: oldest, ..Version::default() },
            indexes: Indexes::default(),
            acls: AclPool::default(),
        }
    }

    fn entry(&self, slot: Slot) -> &Entry {
        &self.entries[slot]
    }

    fn entry_mut(&mut self, slot: Slot) -> &mut Entry {
        &mut self.entries[slot]
    }

    fn hash(&self, path: &str) -> u32 {
        self.hasher.hash_one(path) as u32
    }

    /// Also finds a path that was deleted recently.
    pub fn find(&self, path: &str) -> Option<Slot> {
        let hash = self.hash(path);
        let found = self
            .by_path
            .find(widen(hash), |&(slot, other)| other == hash && self.has_path(slot, path));
        found.map(|&(slot, _)| slot)
    }

    /// The pieces of the path, from the last to the first.
    fn tails(&self, slot: Slot) -> impl Iterator<Item = &str> {
        let lineage = std::iter::successors(Some(self.entry(slot)), |entry| {
            (entry.parent != Slot::ELSEWHERE).then(|| self.entry(entry.parent))
        });
        lineage.map(|entry| &*entry.tail)
    }

    fn has_path(&self, slot: Slot, path: &str) -> bool {
        self.tails(slot).try_fold(path, |rest, tail| rest.strip_suffix(tail)) == Some("")
    }

    fn path_bytes(&self, slot: Slot) -> usize {
        self.tails(slot).map(str::len).sum()
    }

    pub fn path(&self, slot: Slot) -> String {
        let mut path = vec![0; self.path_bytes(slot)];
        self.tails(slot).fold(path.len(), |end, tail| {
            path[end - tail.len()..end].copy_from_slice(tail.as_bytes());
            end - tail.len()
        });
        String::from_utf8(path).expect("its pieces are text")
    }

    pub fn name(&self, slot: Slot) -> &str {
        crate::path::name(&self.entry(slot).tail)
    }

    pub fn state(&self, slot: Slot) -> &State {
        &self.entry(slot).current.state
    }

    pub fn parent(&self, slot: Slot) -> Slot {
        self.entry(slot).parent
    }

    pub fn children(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        let listed = |slot| Some(slot).filter(|&slot| slot != Slot::ELSEWHERE);
        std::iter::successors(listed(self.entry(slot).first_child), move |&child| {
            listed(self.entry(child).after)
        })
    }

    /// The znode at `top`, if it is on this shard, and every znode and link below it, lazily.
    ///
    /// Only with `spans` does it look for those whose parent is on another shard.
    pub fn within(&self, top: &str, spans: bool) -> impl Iterator<Item = Slot> {
        let own = self.find(top).filter(|&slot| self.state(slot).znode().is_some());
        let adrift = spans.then(|| self.children(Slot::ELSEWHERE)).into_iter().flatten();
        let adrift = adrift.filter(move |&slot| {
            Some(slot) != own && crate::path::is_within(&self.entry(slot).tail, top)
        });
        own.into_iter().chain(adrift).flat_map(move |root| {
            let mut lists = vec![self.children(root)];
            std::iter::once(root).chain(std::iter::from_fn(move || {
                loop {
                    if let Some(slot) = lists.last_mut()?.next() {
                        lists.push(self.children(slot));
                        return Some(slot);
                    }
                    lists.pop();
                }
            }))
        })
    }

    /// The session's ephemerals, and the links to them.
    pub fn owned_by(&self, session: crate::SessionId) -> impl Iterator<Item = Slot> {
        self.indexes.owned.get(&session).into_iter().flatten().copied()
    }

    /// The containers and TTL znodes to delete by `now`.
    pub fn due(&self, now: Timestamp) -> impl Iterator<Item = String> {
        self.indexes
            .due
            .iter()
            .take_while(move |(due, _)| *due < now)
            .map(|&(_, slot)| self.path(slot))
    }

    pub fn totals(&self) -> Totals {
        self.indexes.totals
    }

    pub fn share(&mut self, acl: &AclList) -> AclList {
        self.acls.share(acl)
    }

    /// Gives a state to a path that has none.
    pub fn insert(&mut self, path: &str, parent: Slot, state: State, at: Timestamp) -> Slot {
        let slot = self.find(path).unwrap_or_else(|| self.allocate(path));
        self.place_under(parent, slot, path);
        self.put(slot, state, at);
        slot
    }

    fn place_under(&mut self, parent: Slot, slot: Slot, path: &str) {
        let tail = path[self.path_bytes(parent)..].into();
        let entry = self.entry_mut(slot);
        (entry.parent, entry.tail) = (parent, tail);
    }

    pub fn put(&mut self, slot: Slot, state: State, at: Timestamp) {
        let before = self.replace(slot, Version { state, since: at, previous: self.history.end() });
        let entry = self.entry(slot);
        // The whole path counts, since listing or dropping the record has to build it.
        let removed = || size_of::<Entry>() + self.path_bytes(slot);
        let retained = match (before.state.znode(), entry.current.state.znode()) {
            (Some(old), Some(new)) => {
                let data =
                    if std::ptr::eq(old.bytes(), new.bytes()) { 0 } else { old.bytes().len() };
                data + if old.acl_version == new.acl_version { 0 } else { old.acl.bytes() }
            }
            (Some(old), None) => old.bytes().len() + old.acl.bytes() + removed(),
            (None, _) if before.state.exists() => removed(),
            (None, _) => 0,
        };
        self.history.push(slot, before, at, retained);
    }

    pub fn position(&self) -> Position {
        self.history.end()
    }

    /// Takes back every change since `position`.
    pub fn undo(&mut self, position: Position) {
        while let Some(record) = self.history.pop_newest(position) {
            let forgotten =
                !record.before.state.exists() && self.history.get(record.before.previous).is_none();
            self.replace(record.slot, record.before);
            if forgotten {
                self.release(record.slot);
            }
        }
    }

    /// Drops the versions that were replaced before `cutoff`, and more until `budget` bytes are left.
    pub fn trim(&mut self, cutoff: Timestamp, budget: usize) {
        while let Some((position, slot)) = self.history.pop_oldest(cutoff, budget) {
            let current = &self.entry(slot).current;
            if current.previous == position && !current.state.exists() {
                self.unknown.since = self.unknown.since.max(current.since);
                self.release(slot);
            }
        }
        self.history.shrink();
    }

    /// [`Self::place_under`] must follow.
    fn allocate(&mut self, path: &str) -> Slot {
        let hash = self.hash(path);
        let slot = self.free.pop().unwrap_or_else(|| self.entries.push(Entry::default()));
        *self.entry_mut(slot) = Entry { current: self.unknown.clone(), ..Entry::default() };
        self.by_path.insert_unique(widen(hash), (slot, hash), |&(_, hash)| widen(hash));
        slot
    }

    fn release(&mut self, slot: Slot) {
        let hash = widen(self.hash(&self.path(slot)));
        self.by_path
            .find_entry(hash, |&(other, _)| other == slot)
            .expect("an entry is indexed")
            .remove();
        *self.entry_mut(slot) = Entry::default();
        self.free.push(slot);
    }

    fn replace(&mut self, slot: Slot, version: Version) -> Version {
        // The path's size cancels out of the totals when a znode only changes.
        let stays = self.state(slot).znode().and(version.state.znode()).is_some();
        let path_bytes = if stays { 0 } else { self.path_bytes(slot) };
        let entry = &mut self.entries[slot];
        self.indexes.update(slot, path_bytes, &entry.current.state, &version.state);
        let before = mem::replace(&mut entry.current, version);
        match (before.state.exists(), entry.current.state.exists()) {
            (false, true) => self.link(slot),
            (true, false) => self.unlink(slot),
            _ => {}
        }
        before
    }

    fn link(&mut self, slot: Slot) {
        let after = mem::replace(&mut self.entry_mut(self.parent(slot)).first_child, slot);
        self.entry_mut(after).before = slot;
        let entry = self.entry_mut(slot);
        (entry.before, entry.after) = (Slot::ELSEWHERE, after);
    }

    fn unlink(&mut self, slot: Slot) {
        let &Entry { parent, before, after, .. } = self.entry(slot);
        self.entry_mut(after).before = before;
        match before {
            Slot::ELSEWHERE => self.entry_mut(parent).first_child = after,
            _ => self.entry_mut(before).after = after,
        }
    }
}
