//! One append-only log for all groups of a node.
//!
//! Changes gather in the open record while the one before it is being synced, so one write and one
//! `fdatasync` serve all groups.
//!
//! Invariants:
//! - One record is in flight at a time. Recovery relies on that.
//! - A waiter hears of success only after the sync. After a failed one, nothing more is written.
//! - A payload stays in memory until it is durable.

mod index;
mod record;
mod recovery;
pub mod salvage;
mod scrub;
pub mod segments;
mod store;

use std::cell::{Cell, Ref, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use openraft::storage::IOFlushed;
use openraft::type_config::TypeConfigExt;
use tokio::sync::Notify;
use tokio::time::Instant;

pub use self::index::Change;
use self::index::{Extent, GroupIndex};
use self::record::HEADER_BYTES;
pub use self::record::SECTOR;
use self::segments::{Position, Segments};
pub use self::store::GroupLog;
use crate::codec::Wire;
use crate::tasks::{Failure, Tasks};
use crate::types::{LogId, Types};
use crate::{Error, File, GroupId, Machine};

/// A small payload can keep a much larger network buffer alive, so the cache also goes by age.
const CACHE_AGE: Duration = Duration::from_secs(5);
/// A record's buffer is used again unless it grew beyond this.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

pub struct Log {
    segments: Segments,
    cache_bytes: usize,
    failure: Failure,
    state: RefCell<State>,
    syncing_since: Cell<Option<Instant>>,
    closed: Cell<bool>,
    record_opened: Notify,
    segment_entered: Notify,
    segment_created: Notify,
    purged: Notify,
}

struct State {
    groups: Vec<GroupIndex>,
    files: BTreeMap<u64, Rc<dyn File>>,
    /// The record that is being filled, or nothing.
    open: Vec<u8>,
    open_at: Position,
    waiters: Vec<IOFlushed<Types>>,
    /// Groups whose commit index moved. It rides along with the next record.
    newly_committed: BTreeSet<GroupId>,
    /// That of the last sealed record.
    sequence: u64,
    /// Where the last synced record ends.
    durable: Position,
    /// The cached payloads, oldest first.
    cache: VecDeque<Cached>,
    cached_bytes: usize,
}

struct Cached {
    group: GroupId,
    index: u64,
    extent: Extent,
    since: Instant,
}

impl Log {
    /// Recovers the log and starts its tasks.
    pub async fn open(
        segments: Segments,
        groups: GroupId,
        cache_bytes: usize,
        machine: Rc<dyn Machine>,
        tasks: &Tasks,
    ) -> Result<Rc<Self>, Error> {
        let recovered = recovery::recover(&segments, groups).await?;
        let state = State {
            groups: recovered.groups,
            files: recovered.files,
            open: Vec::new(),
            open_at: segments.next_start(recovered.end),
            waiters: Vec::new(),
            newly_committed: BTreeSet::new(),
            sequence: recovered.sequence,
            durable: recovered.end,
            cache: VecDeque::new(),
            cached_bytes: 0,
        };
        let log = Rc::new(Self {
            segments,
            cache_bytes,
            failure: tasks.failure.clone(),
            state: RefCell::new(state),
            syncing_since: Cell::new(None),
            closed: Cell::new(false),
            record_opened: Notify::new(),
            segment_entered: Notify::new(),
            segment_created: Notify::new(),
            purged: Notify::new(),
        });
        tasks.spawn_vital(log.clone().write_records(machine));
        tasks.spawn_vital(log.clone().create_segments());
        tasks.spawn_vital(log.clone().remove_segments());
        Ok(log)
    }

    pub fn group(&self, group: GroupId) -> Ref<'_, GroupIndex> {
        Ref::map(self.state.borrow(), |state| &state.groups[usize::from(group)])
    }

    /// Takes effect for readers at once, and is durable after the next flush.
    pub fn change(&self, group: GroupId, change: Change) {
        let mut state = self.state.borrow_mut();
        self.open_record(&mut state);
        let extent = state.encode(group, &change);
        match &change {
            Change::Append(entry) => {
                let (index, since) = (entry.log_id.index, Instant::now());
                state.cache.push_back(Cached { group, index, extent, since });
                state.cached_bytes += extent.length as usize;
            }
            Change::Purge(_) => self.purged.notify_one(),
            _ => {}
        }
        state.groups[usize::from(group)].apply(change, extent);
    }

    /// Costs no write of its own: a stale value only leaves more to apply after a restart.
    fn note_committed(&self, group: GroupId, last: Option<LogId>) {
        let mut state = self.state.borrow_mut();
        state.groups[usize::from(group)].summary.committed = last;
        state.newly_committed.insert(group);
    }

    fn when_durable(&self, waiter: IOFlushed<Types>) {
        let mut state = self.state.borrow_mut();
        self.open_record(&mut state);
        if !self.closed.get() {
            state.waiters.push(waiter);
        }
    }

    /// Fails all waits for durability, now and later. Call it when the log's tasks are stopped.
    pub fn close(&self) {
        self.closed.set(true);
        self.state.borrow_mut().waiters.clear();
    }

    /// Waits until all changes so far are durable.
    pub async fn flush(&self) -> Result<(), Error> {
        let (done, outcome) = Types::oneshot();
        self.when_durable(IOFlushed::signal(done));
        tokio::select! {
            biased;
            error = self.failure.raised() => Err(error),
            outcome = outcome => Ok(outcome.map_err(io::Error::other)??),
        }
    }

    /// How long the write in flight has taken so far.
    pub fn sync_delay(&self) -> Duration {
        self.syncing_since.get().map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// The oldest segment that stays if only the last `bytes` of the log are kept.
    pub fn horizon(&self, bytes: u64) -> u64 {
        self.state.borrow().durable.segment.saturating_sub(bytes.div_ceil(self.segments.size))
    }

    pub fn trim_cache(&self) {
        let (state, now) = (&mut *self.state.borrow_mut(), Instant::now());
        while let Some(oldest) = state.cache.front()
            && oldest.extent.at < state.durable
            && (state.cached_bytes > self.cache_bytes || now - oldest.since > CACHE_AGE)
        {
            state.groups[usize::from(oldest.group)].evict(oldest.index, oldest.extent.at);
            state.cached_bytes -= oldest.extent.length as usize;
            state.cache.pop_front();
        }
    }

    fn open_record(&self, state: &mut State) {
        if !state.open.is_empty() {
            return;
        }
        state.open.resize(HEADER_BYTES, 0);
        if state.open_at == Position::start_of(state.open_at.segment) {
            for group in 0..state.groups.len() {
                let summary = state.groups[group].summary.clone();
                state.encode(group as GroupId, &Change::Checkpoint(summary));
            }
            self.segment_entered.notify_one();
        }
        self.record_opened.notify_one();
    }

    async fn write_records(self: Rc<Self>, machine: Rc<dyn Machine>) -> Result<(), Error> {
        let (mut spare, mut waiters) = (Vec::new(), Vec::new());
        loop {
            while self.state.borrow().open.is_empty() {
                self.record_opened.notified().await;
            }
            self.syncing_since.set(Some(Instant::now()));
            let at = self.state.borrow().open_at;
            // Recovery takes a log whose last segment has records for one that lost a file.
            while !self.state.borrow().files.contains_key(&(at.segment + 1)) {
                self.segment_created.notified().await;
            }
            let record = self.seal_record(spare, &mut waiters);
            let (end, file) = (at.plus(record.len()), self.file(at.segment));
            let (buffer, took) = file.commit(at.offset, record).await?;
            self.syncing_since.set(None);
            self.state.borrow_mut().durable = end;
            waiters.drain(..).for_each(|waiter| waiter.io_completed(Ok(())));
            self.trim_cache();
            machine.log_synced(took);
            spare = buffer;
            spare.clear();
            spare.shrink_to(KEPT_BUFFER_BYTES);
        }
    }

    /// Takes the open record and its waiters, in exchange for empty buffers.
    fn seal_record(&self, spare: Vec<u8>, waiters: &mut Vec<IOFlushed<Types>>) -> Vec<u8> {
        let mut state = self.state.borrow_mut();
        while let Some(group) = state.newly_committed.pop_first() {
            let last = state.groups[usize::from(group)].summary.committed;
            state.encode(group, &Change::Committed(last));
        }
        let mut record = mem::replace(&mut state.open, spare);
        mem::swap(&mut state.waiters, waiters);
        state.sequence += 1;
        record::seal(&mut record, state.sequence, self.segments.salt);
        state.open_at = self.segments.next_start(state.open_at.plus(record.len()));
        record
    }

    /// Stays two segments ahead, so that the writer can move on without waiting.
    async fn create_segments(self: Rc<Self>) -> Result<(), Error> {
        let mut last = *self.state.borrow().files.keys().next_back().expect("a log has segments");
        loop {
            while last >= self.state.borrow().open_at.segment + 2 {
                self.segment_entered.notified().await;
            }
            last += 1;
            let file = self.segments.create(last).await?;
            self.state.borrow_mut().files.insert(last, file);
            self.segment_created.notify_one();
        }
    }

    async fn remove_segments(self: Rc<Self>) -> Result<(), Error> {
        loop {
            let unneeded = self.state.borrow().unneeded_segments();
            if !unneeded.is_empty() {
                // The purges that freed them must outlast a crash.
                self.flush().await?;
            }
            for number in unneeded {
                self.state.borrow_mut().files.remove(&number);
                let name = segments::name(number);
                let removed = self.segments.disk.remove(&name).await;
                removed.map_err(|cause| Error::reading(&name, cause))?;
            }
            self.purged.notified().await;
        }
    }

    fn file(&self, segment: u64) -> Rc<dyn File> {
        self.state.borrow().files[&segment].clone()
    }
}

impl State {
    fn encode(&mut self, group: GroupId, change: &Change) -> Extent {
        group.put(&mut self.open);
        let start = self.open.len();
        change.put(&mut self.open);
        Extent::of(&self.open[start..], self.open_at.plus(start))
    }

    /// Those before every live entry, and before the last durable checkpoint.
    fn unneeded_segments(&self) -> Vec<u64> {
        let oldest = self.groups.iter().filter_map(GroupIndex::oldest_segment);
        let needed = oldest.fold(self.durable.segment, u64::min);
        self.files.range(..needed).map(|(&number, _)| number).collect()
    }
}
