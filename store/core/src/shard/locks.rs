//! The locks of prepared transactions.
//!
//! Work takes all its locks on a shard at once, and a transaction visits shards in rising order,
//! so no wait is circular. Waiting work reserves its keys, so later work cannot starve it.

use minicbor::{Decode, Encode};

use crate::SessionId;
use crate::ids::{Map, Set, TransactionId};

/// Paths are locked by their hash. A collision costs a needless wait, the same on all replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub(crate) struct Key(#[n(0)] u64);

impl Key {
    /// Conflicts with every key.
    pub const SHARD: Self = Self(u64::MAX);

    pub fn path(path: &str) -> Self {
        Self(crc32c::crc32c(path.as_bytes()).into())
    }

    pub fn session(session: SessionId) -> Self {
        Self(session.0 as u64)
    }
}

#[derive(Default)]
pub(super) struct Locks {
    held: Map<Key, TransactionId>,
    reserved: Set<Key>,
}

impl Locks {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.reserved.is_empty()
    }

    pub fn holder(&self, key: Key) -> Option<TransactionId> {
        self.held.get(&key).or_else(|| self.held.get(&Key::SHARD)).copied()
    }

    pub fn conflict(&self, keys: &[Key]) -> bool {
        let taken = |key: &Key| self.held.contains_key(key) || self.reserved.contains(key);
        !self.is_empty()
            && (taken(&Key::SHARD) || keys.iter().any(|key| *key == Key::SHARD || taken(key)))
    }

    pub fn hold(&mut self, keys: &[Key], holder: TransactionId) {
        self.held.extend(keys.iter().map(|&key| (key, holder)));
    }

    pub fn release(&mut self, keys: &[Key]) {
        for key in keys {
            self.held.remove(key);
        }
    }

    pub fn reserve(&mut self, keys: &[Key]) {
        self.reserved.extend(keys);
    }

    pub fn clear_reservations(&mut self) {
        self.reserved.clear();
    }
}
