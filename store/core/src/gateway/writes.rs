//! Sends a connection's writes, and turns their outcomes into replies.
//!
//! Writes to one shard are pipelined, since its stream keeps their order. A write to another shard,
//! or to several, waits until those before it have their timestamps (P4), or joins them in a convoy.

use truekeeper_wire::{CreateOp, ErrorCode, OpResult, Reply, Request, opcode};

use super::connection::{Connection, Flight, MAX_QUEUED_BYTES, Purpose, Ticket};
use super::output::CommitWait;
use super::view::Behind;
use super::{Context, Shared};
use crate::Timestamp;
use crate::plan::Plan;
use crate::shard::{Failure, Outcome, Stage, Value};

/// What a reply needs to know of its request.
pub(super) enum Shape {
    Single(i32),
    Multi(Vec<i32>),
}

impl Shape {
    pub fn of(request: &Request) -> Option<Self> {
        match request {
            Request::Multi(ops) => Some(Self::Multi(ops.iter().map(Request::opcode).collect())),
            Request::Create { .. }
            | Request::Delete { .. }
            | Request::SetData { .. }
            | Request::SetAcl { .. }
            | Request::CheckNotExists { .. }
            | Request::RemoveRecursive { .. } => Some(Self::Single(request.opcode())),
            _ => None,
        }
    }

    pub fn operations(&self) -> u32 {
        if let Self::Multi(opcodes) = self { opcodes.len() as u32 } else { 1 }
    }

    pub fn reply(self, result: Result<Vec<(u32, Value)>, Failure>) -> Result<Reply, ErrorCode> {
        match (self, result) {
            (Self::Single(opcode), Ok(mut values)) => {
                Ok(reply_to(opcode, values.pop().map(|(_, value)| value)))
            }
            (Self::Multi(opcodes), Ok(values)) => {
                let mut values = values.into_iter().peekable();
                let results = (0..).zip(opcodes).map(|(op, opcode)| {
                    let value = values.next_if(|(of, _)| *of == op).map(|(_, value)| value);
                    OpResult::Done { opcode, reply: reply_to(opcode, value) }
                });
                Ok(Reply::Multi(results.collect()))
            }
            (Self::Multi(opcodes), Err(failure)) if failure.stage != Stage::Session => {
                let results = (0..opcodes.len() as u32).map(|op| match op.cmp(&failure.op) {
                    std::cmp::Ordering::Less => OpResult::RolledBack,
                    std::cmp::Ordering::Equal => OpResult::Failed(failure.code),
                    std::cmp::Ordering::Greater => {
                        OpResult::Failed(ErrorCode::RuntimeInconsistency)
                    }
                });
                Ok(Reply::Multi(results.collect()))
            }
            (_, Err(failure)) => Err(failure.code),
        }
    }
}

fn reply_to(opcode: i32, value: Option<Value>) -> Reply {
    match value {
        Some(Value::Created(path, stat))
            if CreateOp::from_code(opcode).is_ok_and(CreateOp::returns_stat) =>
        {
            Reply::PathStat(path, stat)
        }
        Some(Value::Created(path, _)) => Reply::Path(path),
        Some(Value::Read(data, stat)) => Reply::Data(data.map(|data| data.to_bytes()), stat),
        Some(Value::Changed(stat)) => Reply::Stat(stat),
        None => Reply::Empty,
    }
}

impl Connection {
    /// Whether the write can leave now. If it cannot, this starts what it waits for.
    pub(super) fn clear_for(
        &mut self,
        plan: &mut Plan,
        ticket: Ticket,
        shared: &mut Shared,
        cx: &mut Context,
    ) -> bool {
        let lane = plan.lane();
        let changes_lane =
            self.in_flight.back().is_some_and(|last| lane.is_none() || last.lane != lane);
        self.pace.stalled |= changes_lane;
        if changes_lane || self.growth > MAX_QUEUED_BYTES {
            return false;
        }
        if let Some(session) = &self.session {
            let to_join: Vec<_> =
                plan.shards().filter(|shard| !session.joined.contains(shard)).collect();
            if !to_join.is_empty() {
                let join = Plan::join(session.fence, &to_join);
                self.send(join, Ticket { bytes: 0, ..ticket }, Purpose::Join(to_join), cx);
                return false;
            }
        }
        let Some(quotas) = &mut shared.quotas else { return true };
        let counted = quotas.judge(plan, cx.placement, cx.replicas);
        // Its own earlier writes must have been counted.
        let own = self.output.answered;
        let behind: Vec<_> =
            counted.iter().filter(|&&shard| cx.replicas[shard].safe_time() < own).collect();
        behind.iter().for_each(|&&shard| shared.wait_for(self.id, Behind(shard, own), cx));
        counted.is_empty() || (behind.is_empty() && self.in_flight.is_empty())
    }

    pub(super) fn send(
        &mut self,
        mut plan: Plan,
        ticket: Ticket,
        purpose: Purpose,
        cx: &mut Context,
    ) {
        plan.floor = self.floor;
        // Only the lock on a session keeps parked writes in order.
        let lane =
            plan.lane().filter(|_| plan.fence.is_some() && matches!(purpose, Purpose::Write(_)));
        let growth = plan.growth + plan.caller.bytes();
        self.growth += growth;
        self.largest_write =
            ticket.bytes.max(if self.in_flight.is_empty() { 0 } else { self.largest_write });
        let (floor, overtaken) = (self.floor, Vec::new());
        self.in_flight.push_back(Flight { ticket, purpose, lane, floor, growth, overtaken });
        cx.router.write(self.id, plan);
    }

    /// Takes the outcome of the oldest write in flight.
    pub(super) fn land(&mut self, outcome: Outcome, shared: &mut Shared, cx: &mut Context) {
        let Some(Flight { ticket, purpose, growth, overtaken, .. }) = self.in_flight.pop_front()
        else {
            return;
        };
        self.growth -= growth;
        let Outcome { at, result, waited, .. } = outcome;
        self.floor = self.floor.max(at);
        let fenced = result.as_ref().err().filter(|failure| failure.stage == Stage::Session);
        let shape = match (purpose, fenced.map(|failure| failure.code)) {
            (Purpose::Greeting(greeting), refusal) => {
                return self.greeted(*greeting, ticket, at, refusal, shared, cx);
            }
            (Purpose::Convoy(members), _) => {
                return self.land_convoy(members, at, result.ok(), waited, cx);
            }
            (Purpose::Join(shards), None) => {
                return self.session.iter_mut().for_each(|session| session.joined.extend(&shards));
            }
            (Purpose::Join(_), Some(_)) | (_, Some(ErrorCode::SessionMoved)) => {
                return self.abort("its session ended or moved");
            }
            (Purpose::Write(shape), None) => shape,
            (Purpose::Write(shape), Some(_)) => {
                self.end_session();
                shape
            }
            (Purpose::Close, _) => {
                self.end_session();
                Shape::Single(opcode::CLOSE_SESSION)
            }
        };
        self.answer_overtaken(overtaken, at, shared, cx);
        self.answer_write(ticket, at, shape.reply(result), cx);
    }

    pub(super) fn answer_write(
        &mut self,
        ticket: Ticket,
        at: Timestamp,
        answer: Result<Reply, ErrorCode>,
        cx: &Context,
    ) {
        self.floor = self.floor.max(at);
        let wait = match cx.now.past() {
            _ if self.is_ending() => CommitWait::NotAWrite,
            Some(past) if at <= past => CommitWait::Hidden,
            _ => CommitWait::Since(cx.now.instant),
        };
        self.reply(ticket, at, wait, at.zxid(), &answer.map(|reply| cx.unshifted(reply)));
    }
}
