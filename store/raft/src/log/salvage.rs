//! Reads whatever is left of a log, damaged or not, and changes nothing.

use std::collections::BTreeMap;

use bytes::Bytes;
use openraft::LogIdOptionExt;

use super::index::Change;
use super::record::{self, Found, HEADER_BYTES, SECTOR};
use super::segments::{self, Segments};
use crate::codec::Wire;
use crate::types::{Entry, LogId};
use crate::{Error, GroupId, folder};

/// One group's entries after its snapshot.
#[derive(Default)]
pub struct Remains {
    snapshot: Option<LogId>,
    entries: BTreeMap<u64, Entry>,
    /// The index after the last entry that the log is known to have had.
    pub end: u64,
    committed: Option<LogId>,
    /// A lost record may have replaced the entries from here on.
    doubtful_from: Option<u64>,
}

impl Remains {
    pub fn after(snapshot: Option<LogId>) -> Self {
        Self { snapshot, ..Self::default() }
    }

    /// The entries that follow the snapshot with no gap.
    pub fn into_run(self) -> impl Iterator<Item = Entry> {
        self.entries.into_values().scan(self.snapshot, |last, entry| {
            let follows = entry.log_id.index == last.next_index() && Some(entry.log_id) > *last;
            *last = Some(entry.log_id);
            follows.then_some(entry)
        })
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Append(entry) => {
                let id = entry.log_id;
                self.entries.split_off(&id.index);
                // All entries of one term come from one log.
                let last = self.entries.values().next_back().map(|last| last.log_id.leader_id);
                if let Some(from) = self.doubtful_from.take()
                    && last != Some(id.leader_id)
                {
                    self.entries.split_off(&from);
                }
                if id.index >= self.snapshot.next_index() {
                    self.entries.insert(id.index, entry);
                }
                self.end = id.index + 1;
            }
            Change::Truncate(from) => {
                self.entries.split_off(&from);
                self.end = self.end.min(from);
            }
            Change::Purge(last) => self.end = self.end.max(last.index + 1),
            Change::Committed(last) => self.committed = last,
            Change::Checkpoint(summary) => {
                (self.end, self.committed) = (summary.end, summary.committed);
            }
            Change::Vote(_) => {}
        }
    }
}

pub async fn salvage(segments: &Segments, groups: &mut [Remains]) -> Result<(), Error> {
    let mut names = segments.disk.list().await?;
    names.retain(|name| segments::number(name).is_some());
    names.sort();
    let mut last_sequence = 0;
    for name in names {
        let content = folder::read_whole(&*segments.disk, &name).await?;
        let mut rest = content.get(SECTOR..).unwrap_or_default();
        while !rest.is_empty() {
            let mut step = SECTOR;
            if let Found::Whole { sequence, length } = record::examine(rest, segments.salt) {
                if sequence != last_sequence + 1 {
                    for group in &mut *groups {
                        group.doubtful_from.get_or_insert(group.committed.next_index());
                    }
                }
                // The copy lets go of the segment.
                let mut body = Bytes::copy_from_slice(&rest[HEADER_BYTES..length]);
                while let Ok(group) = GroupId::get(&mut body)
                    && let Ok(change) = Change::get(&mut body)
                    && let Some(group) = groups.get_mut(usize::from(group))
                {
                    group.apply(change);
                }
                (last_sequence, step) = (sequence, length.next_multiple_of(SECTOR));
            }
            rest = rest.get(step..).unwrap_or_default();
        }
    }
    Ok(())
}
