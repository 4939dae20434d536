//! One group's view of the shared log, as openraft wants it.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::rc::Rc;

use bytes::Bytes;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use tokio::time::Instant;

use super::index::Extent;
use super::recovery::bad_record;
use super::{Change, Log, segments};
use crate::codec::Wire;
use crate::leadership::Leadership;
use crate::types::{Entry, LogId, Payload, Types, Vote, log_id};
use crate::{Error, File, GroupId};

/// A request to a follower takes no more entries once it is this large.
const REQUEST_BYTES: u64 = 1 << 20;
/// Entries that start within this distance are fetched by one read.
const READ_SPAN_BYTES: u64 = 2 << 20;

#[derive(Clone)]
pub struct GroupLog {
    pub group: GroupId,
    pub log: Rc<Log>,
    pub leadership: Rc<Leadership>,
}

/// An entry that must come from disk, and its place in the result.
struct Wanted {
    place: usize,
    extent: Extent,
    file: Rc<dyn File>,
}

impl GroupLog {
    /// Settles what to read before it first waits, so a later truncation or purge does no harm.
    async fn read(&self, range: Range<u64>, byte_limit: u64) -> io::Result<Vec<Entry>> {
        let (mut entries, mut wanted, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (index, slot) in self.log.group(self.group).slots(range) {
            let payload = slot.cached.clone().unwrap_or_else(|| {
                let file = self.log.file(slot.extent.at.segment);
                wanted.push(Wanted { place: entries.len(), extent: slot.extent, file });
                Payload::Blank
            });
            entries.push(Entry { log_id: log_id(slot.term, index), payload });
            bytes += u64::from(slot.extent.length);
            if bytes >= byte_limit {
                break;
            }
        }
        let span =
            |entry: &Wanted| (entry.extent.at.segment, entry.extent.at.offset / READ_SPAN_BYTES);
        for near in wanted.chunk_by(|one, next| span(one) == span(next)) {
            fetch(near, &mut entries).await.map_err(|error| self.log.failure.raise(error))?;
        }
        Ok(entries)
    }
}

async fn fetch(wanted: &[Wanted], entries: &mut [Entry]) -> Result<(), Error> {
    let (start, last) = (wanted[0].extent.at.offset, wanted[wanted.len() - 1].extent);
    let length = (last.at.offset - start) as usize + last.length as usize;
    let span = wanted[0].file.read(start, length).await;
    let span = span.map_err(|cause| Error::reading(&segments::name(last.at.segment), cause))?;
    for Wanted { place, extent, .. } in wanted {
        let encoded = &span[(extent.at.offset - start) as usize..][..extent.length as usize];
        // The copy lets go of the other groups' entries that lie in between.
        match Change::get(&mut Bytes::copy_from_slice(encoded)) {
            Ok(Change::Append(entry)) if crc32c::crc32c(encoded) == extent.checksum => {
                entries[*place] = entry;
            }
            _ => return Err(bad_record(extent.at, "fails its checksum")),
        }
    }
    Ok(())
}

impl RaftLogReader<Types> for GroupLog {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug,
    {
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => index + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index + 1,
            Bound::Excluded(&index) => index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start..end, u64::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, REQUEST_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.log.group(self.group).summary.vote)
    }
}

impl RaftLogStorage<Types> for GroupLog {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let group = self.log.group(self.group);
        Ok(LogState { last_purged_log_id: group.summary.purged, last_log_id: group.last() })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.log.change(self.group, Change::Vote(*vote));
        // Every vote passes here, in order, whereas openraft's metrics may skip some.
        self.leadership.observe(*vote);
        let began = Instant::now();
        self.log.flush().await?;
        self.leadership.vote_saved(began.elapsed());
        Ok(())
    }

    async fn save_committed(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.log.note_committed(self.group, last);
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.log.group(self.group).summary.committed)
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry>,
    {
        entries.into_iter().for_each(|entry| self.log.change(self.group, Change::Append(entry)));
        self.log.when_durable(callback);
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.log.change(self.group, Change::Truncate(last.next_index()));
        Ok(())
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.log.change(self.group, Change::Purge(last));
        Ok(())
    }
}
