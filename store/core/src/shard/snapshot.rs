//! A shard's state as a sequence of records, cut into chunks. This is a stored format.

use minicbor::{Decode, Encode};

use super::transactions::{Decision, Prepared};
use super::{Marks, Parked, Session, Shard, StreamPosition};
use crate::codec::{self, FORMAT_VERSION, FormatError};
use crate::ids::TransactionId;
use crate::tree::{Cursor, Stored};
use crate::{NodeId, SessionId, ShardId, Timestamp};

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Encode, Decode)]
enum Record<'a> {
    /// Comes first, with the format's version.
    #[n(0)]
    Start(#[n(0)] u16, #[n(1)] Marks),
    #[n(1)]
    Stream(#[n(0)] NodeId, #[n(1)] StreamPosition),
    #[n(2)]
    Session(#[n(0)] SessionId, #[n(1)] Session),
    #[n(3)]
    Prepared(#[n(0)] Prepared),
    #[n(4)]
    Decided(#[n(0)] TransactionId, #[n(1)] Decision),
    #[n(5)]
    Parked(#[n(0)] Parked),
    #[n(6)]
    Entry(#[n(0)] Stored<'a>),
    #[n(7)]
    GivenUp(#[n(0)] Timestamp, #[n(1)] TransactionId),
}

/// A shard as it was at one point of its log, being read while later entries apply.
pub struct Snapshot {
    pub(crate) shard: ShardId,
    /// All but the tree, which is too large to copy.
    copied: std::vec::IntoIter<Record<'static>>,
    cursor: Cursor,
}

impl Shard {
    pub(crate) fn begin_snapshot(&mut self) -> Snapshot {
        let mut copied = vec![Record::Start(FORMAT_VERSION, self.marks.clone())];
        copied.extend(self.streams.iter().map(|(&node, &position)| Record::Stream(node, position)));
        copied.extend(
            self.sessions.iter().map(|(&id, session)| Record::Session(id, session.clone())),
        );
        copied.extend(self.prepared.values().cloned().map(Record::Prepared));
        copied.extend(
            self.decided.iter().map(|(&id, decision)| Record::Decided(id, decision.clone())),
        );
        copied.extend(self.given_up.iter().map(|&(at, id)| Record::GivenUp(at, id)));
        copied.extend(self.parked.iter().cloned().map(Record::Parked));
        Snapshot { shard: self.id, copied: copied.into_iter(), cursor: self.tree.pin() }
    }

    pub(crate) fn next_chunk(&self, snapshot: &mut Snapshot) -> Option<Vec<u8>> {
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES
            && let Some(record) = snapshot
                .copied
                .next()
                .or_else(|| self.tree.next_stored(&mut snapshot.cursor).map(Record::Entry))
        {
            codec::append(&mut chunk, &record);
        }
        (!chunk.is_empty()).then_some(chunk)
    }
}

/// A shard being rebuilt from a snapshot's chunks.
pub struct Restore {
    shard: Shard,
    hash_seed: u64,
}

impl Restore {
    pub(crate) fn new(id: ShardId, hash_seed: u64) -> Self {
        Self { shard: Shard::without_znodes(id, Marks::default(), hash_seed), hash_seed }
    }

    pub fn chunk(&mut self, chunk: &[u8]) -> Result<(), FormatError> {
        for record in codec::sequence(chunk) {
            let shard = &mut self.shard;
            match record? {
                Record::Start(version, marks) => {
                    codec::check_version(version)?;
                    *shard = Shard::without_znodes(shard.id, marks, self.hash_seed);
                }
                Record::Stream(node, position) => drop(shard.streams.insert(node, position)),
                Record::Session(id, session) => drop(shard.sessions.insert(id, session)),
                Record::Prepared(prepared) => shard.hold(prepared),
                Record::Decided(id, decision) => drop(shard.decided.insert(id, decision)),
                Record::GivenUp(at, id) => drop(shard.given_up.insert((at, id))),
                Record::Parked(parked) => shard.park(parked),
                Record::Entry(stored) => shard.tree.load(stored),
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Shard {
        self.shard.tree.finish_loading();
        self.shard
    }
}
