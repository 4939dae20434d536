//! The names of things.

use std::fmt;
use std::ops::{Index, IndexMut};

use minicbor::{Decode, Encode};

use crate::Timestamp;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
        #[cbor(transparent)]
        pub struct $name(#[n(0)] pub $inner);
    };
}

id!(ShardId(u16));
id! {
    /// A node's position in the list of peers.
    NodeId(u16)
}
id! {
    /// The timestamp of the write that opened the session, so it names its home shard.
    SessionId(i64)
}
id! {
    /// One attempt at a transaction, drawn at random.
    TransactionId(u64)
}
id! {
    /// One run of one node's process, drawn at random. Zero names none.
    StreamId(u64)
}
id! {
    /// A client's connection. A node never uses one twice.
    ConnectionId(u64)
}

impl SessionId {
    pub fn home(self) -> ShardId {
        Timestamp::from_zxid(self.0).shard()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl<T> Index<ShardId> for [T] {
    type Output = T;

    fn index(&self, shard: ShardId) -> &T {
        &self[usize::from(shard.0)]
    }
}

impl<T> Index<ShardId> for Vec<T> {
    type Output = T;

    fn index(&self, shard: ShardId) -> &T {
        &self[usize::from(shard.0)]
    }
}

impl<T> IndexMut<ShardId> for Vec<T> {
    fn index_mut(&mut self, shard: ShardId) -> &mut T {
        &mut self[usize::from(shard.0)]
    }
}

/// Their order repeats from run to run, but not from replica to replica.
pub(crate) type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
pub(crate) type Set<K> = std::collections::HashSet<K, foldhash::fast::FixedState>;
