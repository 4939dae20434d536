//! The tree as it was at a timestamp, which must be at least [`Tree::oldest`].

use super::{Slot, State, Tree, Version};
use crate::{SessionId, Timestamp};

impl Tree {
    pub fn oldest(&self) -> Timestamp {
        self.history.oldest
    }

    /// From the newest to the oldest that is still known.
    pub fn versions(&self, slot: Slot) -> impl Iterator<Item = &Version> {
        std::iter::successors(Some(&self.entry(slot).current), |version| {
            self.history.get(version.previous).map(|record| &record.before)
        })
    }

    /// As [`Self::versions`], without those that the same write replaced again.
    pub fn steps(&self, slot: Slot) -> impl Iterator<Item = &Version> {
        let mut newer = None;
        self.versions(slot)
            .filter(move |version| newer.replace(version.since) != Some(version.since))
    }

    pub fn changed_after(&self, at: Timestamp) -> impl Iterator<Item = Slot> {
        self.history.replaced_after(at).map(|record| record.slot)
    }

    pub fn version_at(&self, slot: Option<Slot>, at: Timestamp) -> &Version {
        let found = slot.and_then(|slot| self.versions(slot).find(|version| version.since <= at));
        found.unwrap_or(&self.unknown)
    }

    pub fn children_at(&self, slot: Slot, at: Timestamp) -> impl Iterator<Item = (Slot, &State)> {
        let listed =
            self.children(slot).map(move |child| (child, &self.version_at(Some(child), at).state));
        let changed = self.entry(slot).current.since > at;
        let deleted = changed.then(|| self.history.replaced_after(at)).into_iter().flatten();
        let deleted = deleted
            .filter(move |record| {
                self.parent(record.slot) == slot && !self.state(record.slot).exists()
            })
            .map(|record| (record.slot, &record.before.state));
        listed.chain(deleted).filter(|(_, state)| state.exists())
    }

    pub fn ephemerals_at(&self, session: SessionId, at: Timestamp) -> impl Iterator<Item = String> {
        let unchanged = self.owned_by(session).map(|slot| (slot, &self.entry(slot).current));
        let unchanged = unchanged.filter(move |(_, version)| version.since <= at);
        let replaced = self.history.replaced_after(at).map(|record| (record.slot, &record.before));
        unchanged
            .chain(replaced)
            .filter(move |(_, version)| {
                version.state.znode().is_some() && version.state.owner() == Some(session)
            })
            .map(|(slot, _)| self.path(slot))
    }
}
