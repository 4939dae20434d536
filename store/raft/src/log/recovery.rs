//! Reads the log back, and tells a torn tail from damage.
//!
//! A record is written only once the one before it is durable. So only the very last record can be
//! torn, and it was never acknowledged. Every other flaw is an error.

use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;

use super::index::{Change, Extent, GroupIndex};
use super::record::{self, Found, HEADER_BYTES, SECTOR};
use super::segments::{self, Position, Segments};
use crate::codec::{Malformed, Wire};
use crate::{Error, File, GroupId};

pub struct Recovered {
    pub groups: Vec<GroupIndex>,
    pub files: BTreeMap<u64, Rc<dyn File>>,
    /// Where the last whole record ends.
    pub end: Position,
    /// That of the last whole record, or 0 if there is none.
    pub sequence: u64,
    /// With its padding.
    last_record: Vec<u8>,
}

pub async fn recover(segments: &Segments, groups: GroupId) -> Result<Recovered, Error> {
    let names = segments.disk.list().await?;
    let numbers = names.iter().filter_map(|name| segments::number(name));
    let first = numbers.clone().min().unwrap_or(segments::FIRST);
    let last = numbers.max().unwrap_or(first);
    let mut log = Recovered {
        groups: (0..groups).map(|_| GroupIndex::default()).collect(),
        files: BTreeMap::new(),
        end: Position::start_of(first),
        sequence: 0,
        last_record: Vec::new(),
    };
    let mut torn = Vec::new();
    for number in first..=last {
        let (file, size) = segments.open(number).await?;
        let content = Bytes::from(file.read(0, size as usize).await?);
        let stop = log.replay_segment(segments, number, &content)?;
        let rest = content[stop.offset as usize..].chunks(SECTOR);
        if rest.clone().skip(1).any(|sector| record::has_header(sector, segments.salt)) {
            return Err(lost_record(stop));
        }
        if let Some(sector) = rest.clone().rposition(|sector| !record::is_blank(sector)) {
            torn.push((stop, (sector + 1) * SECTOR));
        }
        log.files.insert(number, file);
    }
    log.check_nothing_is_missing(first, last)?;
    for (at, length) in torn {
        let file = segments::name(at.segment);
        tracing::info!(file, offset = at.offset, "dropping a write that a crash interrupted");
        log.files[&at.segment].commit(at.offset, vec![0; length]).await?;
    }
    // The last record can be readable without being durable. If its sync failed, the kernel takes
    // it for written all the same, and another sync alone would do nothing.
    let record = std::mem::take(&mut log.last_record);
    log.files[&log.end.segment].commit(log.end.offset - record.len() as u64, record).await?;
    Ok(log)
}

impl Recovered {
    /// Returns where the segment's whole records end.
    fn replay_segment(
        &mut self,
        segments: &Segments,
        number: u64,
        content: &Bytes,
    ) -> Result<Position, Error> {
        let mut at = Position::start_of(number);
        while at.offset < segments.size {
            let data = content.slice(at.offset as usize..);
            let (sequence, length) = match record::examine(&data, segments.salt) {
                Found::Whole { sequence, length } => (sequence, length),
                Found::Unfinished => break,
                Found::Damaged => return Err(bad_record(at, "fails its checksum")),
            };
            if at != segments.next_start(self.end) {
                return Err(lost_record(segments.next_start(self.end)));
            }
            if self.sequence != 0 && sequence != self.sequence + 1 {
                return Err(bad_record(at, "is out of sequence"));
            }
            self.replay_record(data.slice(HEADER_BYTES..length), at.plus(HEADER_BYTES))
                .map_err(|Malformed| bad_record(at, "does not fit this cluster's groups"))?;
            let padded = length.next_multiple_of(SECTOR);
            data[..padded].clone_into(&mut self.last_record);
            at = at.plus(padded);
            (self.end, self.sequence) = (at, sequence);
        }
        Ok(at)
    }

    fn replay_record(&mut self, body: Bytes, at: Position) -> Result<(), Malformed> {
        let mut rest = body.clone();
        while !rest.is_empty() {
            let group = usize::from(GroupId::get(&mut rest)?);
            let group = self.groups.get_mut(group).ok_or(Malformed)?;
            let start = body.len() - rest.len();
            let change = Change::get(&mut rest)?;
            let extent = Extent::of(&body[start..body.len() - rest.len()], at.plus(start));
            let end = group.summary.end;
            if matches!(&change, Change::Append(entry) if entry.log_id.index != end) {
                return Err(Malformed);
            }
            group.apply(change, extent);
            // A cached payload would keep its whole segment in memory.
            group.evict(end, extent.at);
        }
        Ok(())
    }

    fn check_nothing_is_missing(&self, first: u64, last: u64) -> Result<(), Error> {
        // A segment is written to only once the next exists, so that its loss shows.
        if self.end.segment == last {
            return Err(missing(last + 1));
        }
        let lost_all = self.sequence == 0 && first != segments::FIRST;
        if lost_all || !self.groups.iter().all(GroupIndex::is_complete) {
            return Err(missing(first.saturating_sub(1)));
        }
        Ok(())
    }
}

fn missing(segment: u64) -> Error {
    Error::damaged(&segments::name(segment), "the file is missing")
}

fn lost_record(at: Position) -> Error {
    bad_record(at, "is incomplete, but later records exist")
}

pub fn bad_record(at: Position, flaw: &str) -> Error {
    Error::damaged(&segments::name(at.segment), format!("the data at byte {} {flaw}", at.offset))
}
