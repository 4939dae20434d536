//! This node's copy of a shard: its state, how far that is complete, and the leader's duties.

mod chores;
mod expiry;
mod leader;

use std::collections::VecDeque;

use crate::message::{Message, Outbox};
use crate::shard::{Place, Shard};
use crate::{NodeId, Now, Timestamp};
pub(crate) use leader::Leader;

pub(crate) struct Replica {
    pub shard: Shard,
    pub leader: Option<NodeId>,
    /// Present while this node leads.
    pub leading: Option<Leader>,
    /// For whoever leads the term after this node's, once that is known.
    farewell: Option<(u64, Message)>,
    closed: Timestamp,
    /// Closes that name an entry which has not been applied yet.
    early_closes: VecDeque<(Place, Timestamp)>,
}

impl Replica {
    pub fn new(shard: Shard) -> Self {
        Self {
            shard,
            leader: None,
            leading: None,
            farewell: None,
            closed: Timestamp::ZERO,
            early_closes: VecDeque::new(),
        }
    }

    pub fn follow(&mut self, leader: Option<NodeId>, term: u64, now: &Now, outbox: &mut Outbox) {
        self.leader = leader;
        // Within a term the count of entries and the closed timestamp must go on.
        if let Some(ended) = self.leading.take_if(|leading| leading.term() != term) {
            let (own, time_left) = (ended.term(), ended.expiry.time_left(&self.shard, now));
            self.farewell = Some((own + 1, Message::TimeLeft(own, time_left)));
        }
        let Some(leader) = leader else { return };
        if leader == outbox.node {
            self.leading.get_or_insert_with(|| Leader::new(term, now));
        }
        if let Some((_, farewell)) = self.farewell.take().filter(|(next, _)| *next == term) {
            outbox.send(leader, self.shard.id, farewell);
        }
    }

    /// Every write up to here has been applied or is prepared. It only rises.
    pub fn horizon(&self) -> Timestamp {
        self.closed.max(self.shard.marks.last)
    }

    /// Every write up to here has been applied. It only rises.
    pub fn safe_time(&self) -> Timestamp {
        self.shard
            .prepared
            .values()
            .map(|prepared| prepared.at)
            .fold(self.horizon(), Timestamp::min)
    }

    pub fn count_closes(&mut self) {
        let applied = self.shard.marks.place;
        // A later term starts above the bound, so it honours a close whose entry was lost.
        while let Some((_, closed)) = self.early_closes.pop_front_if(|(place, _)| *place <= applied)
        {
            self.closed = self.closed.max(closed);
        }
    }

    pub fn receive(&mut self, from: NodeId, message: Message, now: &Now) {
        match (message, &mut self.leading) {
            (Message::Closed(place, closed), _) => {
                self.early_closes.push_back((place, closed));
                self.count_closes();
            }
            (Message::Batch(batch), Some(leader)) => leader.enqueue(batch),
            (Message::Close(wanted), Some(leader)) => leader.want_closed(from, wanted, now),
            (Message::Heartbeats(heartbeats), Some(leader)) if leader.is_ready(&self.shard) => {
                leader.expiry.heard(from, heartbeats, &self.shard, now);
            }
            // With no term between the two, nobody else has confirmed a heartbeat since.
            (Message::TimeLeft(term, left), Some(leader)) if term + 1 == leader.term() => {
                leader.expiry.inherit(left, now);
            }
            (Message::Queued(transactions), Some(leader)) => leader.chores.excuse(&transactions),
            _ => {}
        }
    }

    pub fn advance(&mut self, now: &Now, outbox: &mut Outbox) {
        if let Some(leader) = &mut self.leading {
            leader.advance(&self.shard, now, outbox);
        }
    }
}
