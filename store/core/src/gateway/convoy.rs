//! Sends a run of pipelined writes that keep changing shard as one transaction.
//!
//! One by one, each would wait for a round of replication. A convoy takes one round for each shard
//! that it touches. Its writes get timestamps of their own, in order, so when all succeed nobody can
//! tell (P2, P4). If one fails, nothing has happened, and they go again one by one.

use std::collections::BTreeSet;
use std::mem;

use super::connection::{Connection, Purpose, Task, Ticket};
use super::writes::Shape;
use super::{Context, Shared};
use crate::Timestamp;
use crate::plan::Plan;
use crate::shard::Value;

const MAX_WRITES: usize = 256;
const MAX_BYTES: usize = 256 << 10;
/// A convoy runs each write twice and holds locks, so it must save most of the rounds.
const LEAST_GAIN: usize = 2;
/// The most writes that go alone after a convoy failed or met a lock.
const LONGEST_PAUSE: usize = 256 * MAX_WRITES;

pub(super) struct Member {
    pub ticket: Ticket,
    pub plan: Plan,
    pub shape: Shape,
}

/// When a connection tries a convoy. Convoys that want the same znodes are slower than single writes.
#[derive(Default)]
pub(super) struct Pace {
    /// A write has waited for those before it.
    pub stalled: bool,
    /// How many more writes go alone, and how many did last time.
    alone: usize,
    pause: usize,
}

impl Pace {
    fn take_try(&mut self) -> bool {
        let paused = self.alone > 0;
        self.alone = self.alone.saturating_sub(1);
        mem::take(&mut self.stalled) && !paused
    }

    fn note(&mut self, writes: usize, smooth: bool) {
        if smooth {
            self.pause /= 2;
        } else {
            self.pause = (4 * self.pause.max(writes)).min(LONGEST_PAUSE);
            self.alone = self.pause;
        }
    }
}

impl Connection {
    /// The write must be clear to leave.
    pub(super) fn send_with_followers(&mut self, first: Member, shared: &Shared, cx: &mut Context) {
        let tries = self.pace.take_try() && self.in_flight.is_empty() && !shared.limits_growth();
        let followers = if tries { self.count_followers(&first, shared, cx) } else { 0 };
        if followers == 0 {
            return self.send(first.plan, first.ticket, Purpose::Write(first.shape), cx);
        }
        let ticket = first.ticket;
        let mut members = vec![first];
        members.extend(self.waiting.drain(..followers).map(|(ticket, task)| {
            let Task::Write(plan, shape) = task else { unreachable!("followers are writes") };
            Member { ticket, plan, shape }
        }));
        let plan = Plan::convoy(members.iter().map(|each| (&each.plan, each.shape.operations())));
        self.send(plan, ticket, Purpose::Convoy(members), cx);
    }

    /// Plans the writes that wait next, and returns how many are worth taking along.
    fn count_followers(&mut self, first: &Member, shared: &Shared, cx: &Context) -> usize {
        let mut shards: BTreeSet<_> = first.plan.shards().collect();
        let (mut lane, mut rounds) = (first.plan.lane(), shards.len());
        let (mut bytes, mut followers) = (first.ticket.bytes + first.plan.growth, 0);
        while followers + 1 < MAX_WRITES && followers < self.waiting.len() {
            self.plan_ahead(followers, shared, cx);
            let (ticket, Task::Write(plan, _)) = &self.waiting[followers] else { break };
            let joined = self.session.as_ref().map_or(&[][..], |session| &session.joined);
            bytes += ticket.bytes + plan.growth;
            if bytes > MAX_BYTES || !plan.shards().all(|shard| joined.contains(&shard)) {
                break;
            }
            if lane.is_none() || plan.lane() != lane {
                rounds += plan.parts.len();
            }
            shards.extend(plan.shards());
            (lane, followers) = (plan.lane(), followers + 1);
        }
        if rounds >= LEAST_GAIN * shards.len() { followers } else { 0 }
    }

    /// `values` is `None` if the convoy failed.
    pub(super) fn land_convoy(
        &mut self,
        members: Vec<Member>,
        at: Timestamp,
        values: Option<Vec<(u32, Value)>>,
        waited: bool,
        cx: &Context,
    ) {
        self.pace.note(members.len(), values.is_some() && !waited);
        self.pace.stalled = true;
        let Some(values) = values else {
            for Member { ticket, plan, shape } in members.into_iter().rev() {
                self.start_again(ticket, Task::Write(plan, shape));
            }
            return;
        };
        let (mut values, mut first_op) = (values.into_iter().peekable(), 0);
        for (turn, Member { ticket, shape, .. }) in (0..).zip(members) {
            let end = first_op + shape.operations();
            let own = std::iter::from_fn(|| values.next_if(|(op, _)| *op < end));
            let own = own.map(|(op, value)| (op - first_op, value)).collect();
            self.answer_write(ticket, at.at_turn(turn), shape.reply(Ok(own)), cx);
            first_op = end;
        }
    }
}
