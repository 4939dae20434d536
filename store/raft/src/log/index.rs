//! What the log holds for one group. Writing and recovery change it by the same steps.

use std::collections::VecDeque;
use std::ops::Range;

use openraft::LogIdOptionExt;

use super::segments::Position;
use crate::codec::{wire_enum, wire_struct};
use crate::types::{Entry, LogId, Payload, Vote, log_id};

/// One step in a group's log. A record is a series of these, each after its group's number.
pub enum Change {
    Append(Entry),
    Vote(Vote),
    /// Drops the entries from this index on.
    Truncate(u64),
    /// Drops the entries up to this one, which a snapshot covers.
    Purge(LogId),
    Committed(Option<LogId>),
    /// Opens each segment, so that older segments are needed only for their entries.
    Checkpoint(Summary),
}

wire_enum!(Change {
    0 => Append(entry),
    1 => Vote(vote),
    2 => Truncate(index),
    3 => Purge(last),
    4 => Committed(last),
    5 => Checkpoint(summary),
});

#[derive(Clone, Default)]
pub struct Summary {
    pub vote: Option<Vote>,
    pub purged: Option<LogId>,
    pub committed: Option<LogId>,
    /// The index after the last entry.
    pub end: u64,
}

wire_struct!(Summary { vote, purged, committed, end });

/// Where an encoded change lies, and its checksum for when it is read again.
#[derive(Clone, Copy)]
pub struct Extent {
    pub at: Position,
    pub length: u32,
    pub checksum: u32,
}

impl Extent {
    pub fn of(encoded: &[u8], at: Position) -> Self {
        Self { at, length: encoded.len() as u32, checksum: crc32c::crc32c(encoded) }
    }
}

#[derive(Clone)]
pub struct Slot {
    pub term: u64,
    pub extent: Extent,
    /// Present at least until the entry is durable.
    pub cached: Option<Payload>,
    /// The group's `appended_bytes` before this entry.
    bytes_before: u64,
}

#[derive(Default)]
pub struct GroupIndex {
    pub summary: Summary,
    /// The entries just below `summary.end`. After recovery, those are all that are not purged.
    slots: VecDeque<Slot>,
    appended_bytes: u64,
}

impl GroupIndex {
    pub fn apply(&mut self, change: Change, extent: Extent) {
        match change {
            Change::Append(Entry { log_id, payload }) => {
                assert_eq!(log_id.index, self.summary.end, "entries are appended in order");
                let (term, bytes_before) = (log_id.leader_id.term, self.appended_bytes);
                self.slots.push_back(Slot { term, extent, cached: Some(payload), bytes_before });
                self.appended_bytes += u64::from(extent.length);
                self.summary.end += 1;
            }
            Change::Vote(vote) => self.summary.vote = Some(vote),
            Change::Truncate(from) => {
                self.slots.truncate(self.place(from));
                self.summary.end = self.summary.end.min(from);
            }
            Change::Purge(last) => {
                self.slots.drain(..self.place(last.index + 1));
                self.summary.end = self.summary.end.max(last.index + 1);
                self.summary.purged = self.summary.purged.max(Some(last));
            }
            Change::Committed(last) => self.summary.committed = last,
            Change::Checkpoint(summary) => self.summary = summary,
        }
    }

    pub fn start(&self) -> u64 {
        self.summary.end - self.slots.len() as u64
    }

    /// False if entries that were not purged lay in a segment that is gone.
    pub fn is_complete(&self) -> bool {
        self.start() == self.summary.purged.next_index()
    }

    pub fn last(&self) -> Option<LogId> {
        let last = self.slots.back().map(|slot| log_id(slot.term, self.summary.end - 1));
        last.or(self.summary.purged)
    }

    /// The entries in `range` that the log has, with their indexes.
    pub fn slots(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &Slot)> {
        let places = self.place(range.start)..self.place(range.end.max(range.start));
        (self.start() + places.start as u64..).zip(self.slots.range(places))
    }

    /// Drops a payload from memory, unless another entry has replaced the one at `at`.
    pub fn evict(&mut self, index: u64, at: Position) {
        let place = self.place(index);
        if let Some(slot) = self.slots.get_mut(place).filter(|slot| slot.extent.at == at) {
            slot.cached = None;
        }
    }

    pub fn oldest_segment(&self) -> Option<u64> {
        self.slots.front().map(|slot| slot.extent.at.segment)
    }

    /// The index of the last entry that lies before `segment`.
    pub fn last_before(&self, segment: u64) -> Option<u64> {
        let count = self.slots.partition_point(|slot| slot.extent.at.segment < segment);
        (count > 0).then(|| self.start() + count as u64 - 1)
    }

    pub fn bytes_from(&self, index: u64) -> u64 {
        self.slots.get(self.place(index)).map_or(0, |slot| self.appended_bytes - slot.bytes_before)
    }

    fn place(&self, index: u64) -> usize {
        (index.clamp(self.start(), self.summary.end) - self.start()) as usize
    }
}
