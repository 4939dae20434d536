//! The states that changes replaced, oldest first.
//!
//! They undo a failed multi, answer reads at a timestamp, and let a snapshot be written while
//! writes go on. Only what reads see depends on them, so replicas may keep different amounts.

use std::collections::VecDeque;

use super::{Slot, Version};
use crate::Timestamp;

/// Counts the records ever kept, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(u64);

pub(super) struct Record {
    pub slot: Slot,
    pub before: Version,
    pub at: Timestamp,
    /// The highest `at` so far. A transaction may commit below writes that were applied before it.
    newest: Timestamp,
    bytes: u32,
}

pub(super) struct History {
    records: VecDeque<Record>,
    start: Position,
    bytes: usize,
    /// Every version at or above this timestamp is still known.
    pub oldest: Timestamp,
    /// A snapshot needs the records from here on.
    pub pin: Option<Position>,
}

impl History {
    pub fn new(oldest: Timestamp) -> Self {
        Self { records: VecDeque::new(), start: Position(1), bytes: 0, oldest, pin: None }
    }

    pub fn end(&self) -> Position {
        Position(self.start.0 + self.records.len() as u64)
    }

    pub fn get(&self, position: Position) -> Option<&Record> {
        self.records.get(position.0.checked_sub(self.start.0)? as usize)
    }

    /// `retained` is the memory that only this record keeps in use.
    pub fn push(&mut self, slot: Slot, before: Version, at: Timestamp, retained: usize) {
        let newest = self.records.back().map_or(self.oldest, |last| last.newest).max(at);
        let bytes = size_of::<Record>() + retained;
        self.bytes += bytes;
        if self.records.len() == self.records.capacity() {
            self.records.reserve_exact(self.slack());
        }
        self.records.push_back(Record { slot, before, at, newest, bytes: bytes as u32 });
    }

    /// A ring passes over all of its capacity, so what is spare counts as memory in use.
    fn slack(&self) -> usize {
        self.records.len() / 8 + 1024
    }

    pub fn shrink(&mut self) {
        if self.records.capacity() > self.records.len() + 3 * self.slack() {
            self.records.shrink_to(self.records.len() + self.slack());
        }
    }

    pub fn pop_newest(&mut self, down_to: Position) -> Option<Record> {
        let record = if self.end() > down_to { self.records.pop_back()? } else { return None };
        self.bytes -= record.bytes as usize;
        Some(record)
    }

    /// Drops the oldest record if it is older than `cutoff` or the history is over `budget`.
    pub fn pop_oldest(&mut self, cutoff: Timestamp, budget: usize) -> Option<(Position, Slot)> {
        let (position, over) = (self.start, self.bytes > budget);
        let unpinned = self.pin.is_none_or(|pin| position < pin);
        let record =
            self.records.pop_front_if(|first| unpinned && (over || first.newest < cutoff))?;
        self.start.0 += 1;
        self.bytes -= record.bytes as usize;
        self.oldest = record.newest;
        Some((position, record.slot))
    }

    /// For each path that changed after `at`, the record that holds its version at `at`.
    pub fn replaced_after(&self, at: Timestamp) -> impl Iterator<Item = &Record> {
        let recent = self.records.iter().rev().take_while(move |record| record.newest > at);
        recent.filter(move |record| record.before.since <= at && at < record.at)
    }
}
