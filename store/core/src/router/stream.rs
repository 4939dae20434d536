//! This node's numbered commands to one shard.
//!
//! The shard applies a batch only if it is the next, so sending one again is always safe, and
//! clients keep their connections through a change of leader. Answers come from the local replica.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use crate::codec::{self, Blob};
use crate::ids::StreamId;
use crate::message::{Message, Outbox};
use crate::replica::Replica;
use crate::shard::{Batch, Command, Place};
use crate::{Now, Timestamp};

const BATCH_BYTES: usize = 512 << 10;
const KEPT_BYTES: usize = 64 << 10;
const FIRST_RESEND: Duration = Duration::from_millis(200);
const LAST_RESEND: Duration = Duration::from_secs(2);

pub(super) struct Stream<W> {
    id: StreamId,
    /// Who waits for each command from number `first_waiting` on.
    waiters: VecDeque<Option<W>>,
    first_waiting: u64,
    /// Commands that are in no batch yet, and the number of the first.
    open: Vec<u8>,
    open_from: u64,
    urgent: bool,
    /// Batches that the local replica has not applied. The first `sent` are on their way.
    unapplied: VecDeque<(u64, Blob)>,
    sent: usize,
    replaces: StreamId,
    /// The highest timestamp that a read waits for, and the highest asked of the leader.
    wanted: Timestamp,
    asked: Timestamp,
    batch_timer: Timer,
    close_timer: Timer,
    /// The replica's last entry, and when a tick first saw it.
    last_entry: Option<(Place, Instant)>,
}

/// Fires, ever more slowly, while something stays unanswered.
#[derive(Default)]
struct Timer(Option<(Instant, Duration)>);

impl Timer {
    fn fires(&mut self, waiting: bool, now: &Now) -> bool {
        let (since, wait) = self.0.unwrap_or((now.instant, FIRST_RESEND));
        let fires = waiting && now.instant > since + wait;
        self.0 = waiting.then_some(if fires {
            (now.instant, LAST_RESEND.min(wait * 2))
        } else {
            (since, wait)
        });
        fires
    }
}

impl<W> Stream<W> {
    pub fn new(id: StreamId) -> Self {
        Self {
            id,
            waiters: VecDeque::new(),
            first_waiting: 0,
            open: Vec::new(),
            open_from: 0,
            urgent: false,
            unapplied: VecDeque::new(),
            sent: 0,
            replaces: StreamId::default(),
            wanted: Timestamp::ZERO,
            asked: Timestamp::ZERO,
            batch_timer: Timer::default(),
            close_timer: Timer::default(),
            last_entry: None,
        }
    }

    pub fn push(&mut self, command: &Command, waiter: Option<W>) {
        codec::append(&mut self.open, command);
        self.waiters.push_back(waiter);
        // Nothing waits for a Forget, so it rides with the next batch.
        self.urgent |= !matches!(command, Command::Forget(_));
        if self.open.len() >= BATCH_BYTES {
            self.seal();
        }
    }

    pub fn next_number(&self) -> u64 {
        self.first_waiting + self.waiters.len() as u64
    }

    /// Whether the local replica has applied an entry lately, and so is not cut off.
    pub fn is_moving(&self, now: &Now) -> bool {
        self.last_entry.is_some_and(|(_, seen)| now.instant < seen + LAST_RESEND)
    }

    fn seal(&mut self) {
        if !self.open.is_empty() {
            let next = self.next_number();
            let first = mem::replace(&mut self.open_from, next);
            self.unapplied.push_back((first, Blob::new(&self.open)));
            self.open.clear();
            self.open.shrink_to(KEPT_BYTES);
        }
    }

    pub fn demand(&mut self, timestamp: Timestamp) {
        self.wanted = self.wanted.max(timestamp);
    }

    pub fn take_waiter(&mut self, number: u64) -> Option<W> {
        let waiter = self.waiters.get_mut(number.checked_sub(self.first_waiting)? as usize)?.take();
        while self.waiters.pop_front_if(|waiter| waiter.is_none()).is_some() {
            self.first_waiting += 1;
        }
        waiter
    }

    /// The numbers of the commands that the replica has taken in and not answered.
    pub fn unanswered(&self, replica: &Replica, outbox: &Outbox) -> std::ops::Range<u64> {
        let position = replica.shard.stream_of(outbox.node);
        self.first_waiting..if position.stream == self.id { position.number } else { 0 }
    }

    pub fn resend(&mut self) {
        (self.sent, self.asked) = (0, Timestamp::ZERO);
    }

    pub fn tick(&mut self, replica: &Replica, now: &Now) {
        self.seal();
        self.last_entry.take_if(|(place, _)| *place != replica.shard.marks.place);
        self.last_entry.get_or_insert((replica.shard.marks.place, now.instant));
        if self.batch_timer.fires(self.sent > 0, now) {
            self.sent = 0;
        }
        if self.close_timer.fires(self.asked > replica.horizon(), now) {
            self.asked = Timestamp::ZERO;
        }
    }

    pub fn flush(&mut self, replica: &Replica, outbox: &mut Outbox) {
        let position = replica.shard.stream_of(outbox.node);
        if position.stream == self.id {
            while self.unapplied.pop_front_if(|(first, _)| *first < position.number).is_some() {
                self.sent = self.sent.saturating_sub(1);
                self.batch_timer = Timer::default();
            }
        } else if position.stream != self.replaces {
            (self.replaces, self.sent) = (position.stream, 0);
        }
        if mem::take(&mut self.urgent) {
            self.seal();
        }
        let (Some(leader), shard) = (replica.leader, replica.shard.id) else { return };
        for (first, commands) in self.unapplied.range(self.sent..).cloned() {
            let batch = Batch {
                node: outbox.node,
                stream: self.id,
                replaces: self.replaces,
                first,
                commands,
            };
            outbox.send(leader, shard, Message::Batch(batch));
        }
        self.sent = self.unapplied.len();
        // One request at a time: its answer covers all that is wanted by the time it is given.
        if self.wanted > replica.horizon() && self.asked <= replica.horizon() {
            (self.asked, self.close_timer) = (self.wanted, Timer::default());
            outbox.send(leader, shard, Message::Close(self.wanted));
        }
    }
}
