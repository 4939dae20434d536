//! What follows from the tree's current states, kept up to date for quick answers.

use std::collections::BTreeSet;

use super::{Slot, State};
use crate::access::AclList;
use crate::ids::{Map, Set};
use crate::{SessionId, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub znodes: u64,
    pub ephemerals: u64,
    /// Of paths and data.
    pub bytes: u64,
    /// An estimate that, unlike the process's size, falls as znodes are deleted.
    pub memory: u64,
}

#[derive(Default)]
pub(super) struct Indexes {
    /// Ephemerals, and the links to them.
    pub owned: Map<SessionId, Set<Slot>>,
    pub due: BTreeSet<(Timestamp, Slot)>,
    pub totals: Totals,
}

impl Indexes {
    pub fn update(&mut self, slot: Slot, path_bytes: usize, old: &State, new: &State) {
        if old.owner() != new.owner() {
            if let Some(owner) = old.owner() {
                let slots = self.owned.get_mut(&owner).expect("an ephemeral is indexed");
                slots.remove(&slot);
                if slots.is_empty() {
                    self.owned.remove(&owner);
                }
            }
            if let Some(owner) = new.owner() {
                self.owned.entry(owner).or_default().insert(slot);
            }
        }
        self.totals.memory += memory(path_bytes, new);
        self.totals.memory -= memory(path_bytes, old);
        if let Some(znode) = old.znode() {
            if let Some(due) = znode.due() {
                self.due.remove(&(due, slot));
            }
            self.totals.znodes -= 1;
            self.totals.ephemerals -= u64::from(old.owner().is_some());
            self.totals.bytes -= (path_bytes + znode.bytes().len()) as u64;
        }
        if let Some(znode) = new.znode() {
            self.due.extend(znode.due().map(|due| (due, slot)));
            self.totals.znodes += 1;
            self.totals.ephemerals += u64::from(new.owner().is_some());
            self.totals.bytes += (path_bytes + znode.bytes().len()) as u64;
        }
    }
}

fn memory(path_bytes: usize, state: &State) -> u64 {
    /// The entry, its place in the hash table, and the rounding of two allocations.
    const OVERHEAD: usize = size_of::<super::Entry>() + 48;
    /// ACLs up to this size are taken to be shared with other znodes.
    const SHARED_ACL: usize = 512;
    let own = state
        .znode()
        .map_or(0, |znode| znode.bytes().len() + znode.acl.bytes().saturating_sub(SHARED_ACL));
    if state.exists() { (OVERHEAD + path_bytes + own) as u64 } else { 0 }
}

/// Lets znodes with equal ACLs share one.
#[derive(Default)]
pub(super) struct AclPool {
    lists: Set<AclList>,
    sweep_at: usize,
}

impl AclPool {
    pub fn share(&mut self, acl: &AclList) -> AclList {
        if acl.is_open() {
            return AclList::default();
        }
        if let Some(shared) = self.lists.get(acl) {
            return shared.clone();
        }
        if self.lists.len() >= self.sweep_at {
            self.lists.retain(AclList::is_shared);
            self.sweep_at = 2 * self.lists.len() + 16;
        }
        self.lists.insert(acl.clone());
        acl.clone()
    }
}
