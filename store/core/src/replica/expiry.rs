//! The home shard's leader confirms heartbeats and ends the sessions that have none.
//!
//! Invariants:
//! - A heartbeat is confirmed only after a majority acknowledged this leader since it arrived, and
//!   never once its session's expiry has begun. A new leader grants every session a full timeout.
//!   So a session lives for its timeout from a confirmed heartbeat, whoever leads.
//! - Time during which this leader could not have heard a client is not held against it.

use std::mem;
use std::time::{Duration, Instant};

use crate::ids::Map;
use crate::message::{Heartbeats, Message, Outbox};
use crate::shard::{Fence, Home, Shard};
use crate::{NodeId, Now, SessionId};

/// A longer pause, or a slower answer from the majority, counts as an outage.
const OUTAGE: Duration = Duration::from_millis(500);

pub(crate) struct Expiry {
    /// `None` once the session's expiry has begun. A session without an entry has not been seen yet.
    deadlines: Map<SessionId, Option<Instant>>,
    /// Heartbeats that wait for the next check.
    unconfirmed: Vec<(NodeId, Heartbeats)>,
    check: Option<Check>,
    some_are_due: bool,
    expired: Vec<Fence>,
    last_tick: Instant,
}

struct Check {
    ticket: u64,
    began: Instant,
    heartbeats: Vec<(NodeId, Heartbeats)>,
}

fn timeout(home: &Home) -> Duration {
    Duration::from_millis(home.timeout_millis.into())
}

impl Expiry {
    pub fn new(now: &Now) -> Self {
        Self {
            deadlines: Map::default(),
            unconfirmed: Vec::new(),
            check: None,
            some_are_due: false,
            expired: Vec::new(),
            last_tick: now.instant,
        }
    }

    /// The session began an epoch or ended. The next tick gives a living one a full timeout.
    pub fn forget(&mut self, session: SessionId) {
        self.deadlines.remove(&session);
    }

    pub fn heard(&mut self, from: NodeId, mut heartbeats: Heartbeats, shard: &Shard, now: &Now) {
        heartbeats.sessions.retain(|fence| {
            let living =
                shard.homed(fence.session).filter(|(known, home)| known == fence && !home.expired);
            let Some((_, home)) = living else { return false };
            let deadline = self.deadlines.entry(fence.session).or_insert(Some(now.instant));
            deadline.as_mut().map(|deadline| *deadline = now.instant + timeout(home)).is_some()
        });
        if !heartbeats.sessions.is_empty() {
            self.unconfirmed.push((from, heartbeats));
        }
    }

    pub fn advance(&mut self, shard: &Shard, now: &Now, outbox: &mut Outbox) {
        if self.check.is_none()
            && (mem::take(&mut self.some_are_due) || !self.unconfirmed.is_empty())
        {
            let (ticket, heartbeats) =
                (outbox.check_leadership(shard.id), mem::take(&mut self.unconfirmed));
            self.check = Some(Check { ticket, began: now.instant, heartbeats });
        }
    }

    pub fn checked(
        &mut self,
        ticket: u64,
        still_leads: bool,
        shard: &Shard,
        now: &Now,
        outbox: &mut Outbox,
    ) {
        let Some(check) = self.check.take_if(|check| check.ticket == ticket) else { return };
        if !still_leads || now.instant > check.began + OUTAGE {
            self.excuse_everyone();
        }
        if still_leads {
            for (node, heartbeats) in check.heartbeats {
                outbox.send(node, shard.id, Message::Confirmed(heartbeats));
            }
            for deadline in self.deadlines.values_mut() {
                deadline.take_if(|deadline| *deadline < check.began);
            }
        }
    }

    fn excuse_everyone(&mut self) {
        self.deadlines.retain(|_, deadline| deadline.is_none());
    }

    /// Returns the sessions that have expired and are still to be closed.
    pub fn tick(&mut self, shard: &Shard, now: &Now) -> Vec<SessionId> {
        if now.interval.is_none() || now.instant > self.last_tick + OUTAGE {
            self.excuse_everyone();
        }
        self.last_tick = now.instant;
        self.expired.clear();
        let mut to_close = Vec::new();
        for (&id, session) in &shard.sessions {
            match &session.home {
                None => {}
                Some(home) if home.expired => to_close.push(id),
                Some(home) => {
                    match *self.deadlines.entry(id).or_insert(Some(now.instant + timeout(home))) {
                        Some(deadline) => self.some_are_due |= deadline < now.instant,
                        None => self.expired.push(Fence { session: id, epoch: session.epoch }),
                    }
                }
            }
        }
        to_close
    }

    pub fn has_expired(&self) -> bool {
        !self.expired.is_empty()
    }

    pub fn take_expired(&mut self) -> Vec<Fence> {
        mem::take(&mut self.expired)
    }
}
