//! The home shard's leader confirms heartbeats and ends the sessions that have none.
//!
//! Invariants:
//! - A heartbeat is confirmed only after a majority acknowledged this leader since it arrived, and
//!   never once its session's expiry has begun. A new leader grants every session a full timeout,
//!   or what its predecessor says was left once that one can confirm no more.
//!   So a session lives for its timeout from a confirmed heartbeat, whoever leads.
//! - Time during which this leader could not have heard a client is not held against it.

use std::mem;
use std::time::{Duration, Instant};

use crate::ids::{Map, Set};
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
    succession: Option<Succession>,
}

/// A leader's first moments. Without them, frequent handovers would keep a dead session alive.
struct Succession {
    until: Instant,
    heard: Set<SessionId>,
    inherited: Vec<(Fence, Instant)>,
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
            succession: Some(Succession {
                until: now.instant + OUTAGE,
                heard: Set::default(),
                inherited: Vec::new(),
            }),
        }
    }

    /// In milliseconds, rounded up. Nothing if this leader may have missed heartbeats.
    pub fn time_left(self, shard: &Shard, now: &Now) -> Vec<(Fence, u32)> {
        let attentive = now.instant <= self.last_tick + OUTAGE;
        let left = self.deadlines.into_iter().filter(|_| attentive).filter_map(|(id, deadline)| {
            let left = deadline.map_or(Duration::ZERO, |deadline| deadline - now.instant);
            Some((shard.homed(id)?.0, left.as_millis() as u32 + 1))
        });
        left.collect()
    }

    pub fn inherit(&mut self, time_left: Vec<(Fence, u32)>, now: &Now) {
        let deadline =
            |(fence, left): (_, u32)| (fence, now.instant + Duration::from_millis(left.into()));
        if let Some(succession) = &mut self.succession {
            succession.inherited = time_left.into_iter().map(deadline).collect();
        }
    }

    fn apply_inheritance(&mut self, shard: &Shard, now: &Now) {
        self.succession.take_if(|succession| now.instant > succession.until);
        let Some(Succession { heard, inherited, .. }) = &mut self.succession else { return };
        for (fence, deadline) in inherited.drain(..) {
            let same_epoch = shard.homed(fence.session).is_some_and(|(known, _)| known == fence);
            if same_epoch && !heard.contains(&fence.session) {
                // An expiry that has begun stays so.
                if let Some(own) = self.deadlines.entry(fence.session).or_insert(Some(deadline)) {
                    *own = deadline;
                }
            }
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
        if let Some(succession) = &mut self.succession {
            succession.heard.extend(heartbeats.sessions.iter().map(|fence| fence.session));
        }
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
        self.apply_inheritance(shard, now);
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
