//! One client's requests, on their way from `waiting` through `staged` and `in_flight` to `output`.
//!
//! Invariants:
//! - Requests start in order. Only a write starts while others are in flight, and it may take
//!   the reads before it along (P4).
//! - `floor` is the newest timestamp of any reply or event so far. A request starts from it.

use std::collections::VecDeque;
use std::time::Instant;

use bytes::BytesMut;
use truekeeper_wire::native::Call;
use truekeeper_wire::{
    ConnectRequest, ErrorCode, Reply, Request, RequestError, decode_request, encode_reply,
};

use super::convoy::{Member, Pace};
use super::handshake::Greeting;
use super::lease::Lease;
use super::output::{CommitWait, Output, Released};
use super::view::Behind;
use super::watches::Watches;
use super::writes::Shape;
use super::{Context, Flow, Shared};
use crate::access::{Identities, Peer};
use crate::plan::Plan;
use crate::shard::Fence;
use crate::{ConnectionId, Now, ShardId, Timestamp};

/// Past either limit, the node stops reading the socket until requests end.
const MAX_QUEUED_REQUESTS: usize = 4096;
pub(super) const MAX_QUEUED_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub xid: i32,
    pub arrived: Instant,
    pub bytes: usize,
}

pub(super) enum Task {
    Greet(Box<ConnectRequest>),
    New(Request),
    Write(Plan, Shape),
    /// A read, with the floor that it took when it first ran and the shards that it spans.
    Read(Request, Timestamp, Vec<ShardId>),
    /// With the time at which it first ran.
    Call(Box<Call>, Option<Timestamp>),
    /// An answer that needs no tree.
    Answer(Result<Reply, ErrorCode>),
    UnknownOpcode,
}

pub(super) enum Purpose {
    Greeting(Box<Greeting>),
    Join(Vec<ShardId>),
    Write(Shape),
    Convoy(Vec<Member>),
    Close,
}

pub(super) struct Flight {
    pub ticket: Ticket,
    pub purpose: Purpose,
    /// The shard on which further writes may follow at once.
    pub lane: Option<ShardId>,
    pub floor: Timestamp,
    /// What the plan added to the request's size, and the answers that the overtaken reads expect.
    pub growth: usize,
    /// The reads that came before it, and are answered when it lands.
    pub overtaken: Vec<(Ticket, Request)>,
}

pub(super) struct Session {
    pub fence: Fence,
    pub joined: Vec<ShardId>,
    pub lease: Lease,
    /// The client is being told so, which needs no lease.
    pub ended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Open,
    /// It closes once its replies have left.
    Ending,
    Aborted,
}

pub(super) struct Connection {
    pub id: ConnectionId,
    pub peer: Peer,
    pub opened: Instant,
    pub identities: Identities,
    pub session: Option<Session>,
    pub floor: Timestamp,
    pub waiting: VecDeque<(Ticket, Task)>,
    staged: Option<(Ticket, Task)>,
    pub in_flight: VecDeque<Flight>,
    pub pace: Pace,
    queued_bytes: usize,
    /// The sum over `in_flight`.
    pub growth: usize,
    /// The size of the largest request since `in_flight` was last empty.
    pub largest_write: usize,
    /// A read has gone through a subtree in this poll, so other connections get a turn first.
    pub walked: bool,
    /// What the node could not write to the socket yet.
    pub unsent: usize,
    pub output: Output,
    pub watches: Watches,
    pub received: u64,
    pub last_request: Option<(i32, i32)>,
    /// The serial number of the last change that gave it an event.
    pub last_event: u64,
    pub woken: bool,
    /// It comes from the sidecar.
    pub trusted: bool,
    /// It started with a call in place of a handshake, so it may have no session.
    pub begun: bool,
    life: Life,
}

impl Connection {
    pub fn new(id: ConnectionId, peer: Peer, shared: &Shared, now: &Now) -> Self {
        Self {
            id,
            identities: Identities::new(&peer, &shared.security),
            peer,
            opened: now.instant,
            session: None,
            floor: Timestamp::ZERO,
            waiting: VecDeque::new(),
            staged: None,
            in_flight: VecDeque::new(),
            pace: Pace::default(),
            queued_bytes: 0,
            growth: 0,
            largest_write: 0,
            walked: false,
            unsent: 0,
            output: Output::default(),
            watches: Watches::new(id, &shared.watchers),
            received: 0,
            last_request: None,
            last_event: 0,
            woken: false,
            trusted: false,
            begun: false,
            life: Life::Open,
        }
    }

    pub fn queued(&self) -> usize {
        self.waiting.len() + usize::from(self.staged.is_some()) + self.in_flight.len()
    }

    pub fn has_room(&self) -> bool {
        self.life == Life::Open
            && self.queued() + self.output.pings < MAX_QUEUED_REQUESTS
            && self.queued_bytes < MAX_QUEUED_BYTES
    }

    pub fn is_ending(&self) -> bool {
        self.life != Life::Open
    }

    pub fn is_aborted(&self) -> bool {
        self.life == Life::Aborted
    }

    pub fn end(&mut self) {
        if self.life == Life::Open {
            self.life = Life::Ending;
        }
    }

    pub fn end_session(&mut self) {
        self.session.iter_mut().for_each(|session| session.ended = true);
        self.end();
    }

    /// Closes without another byte.
    pub fn abort(&mut self, why: &str) {
        if self.life != Life::Aborted {
            tracing::debug!(client = %self.peer.address, "closing a connection: {why}");
            self.life = Life::Aborted;
            self.in_flight.clear();
        }
    }

    pub fn receive(&mut self, frame: &[u8], now: &Now) {
        self.received += 1;
        self.session.iter_mut().for_each(|session| session.lease.hear(now.instant));
        let call = if self.trusted { Call::decode(frame) } else { None };
        self.begun |= self.received == 1 && matches!(call, Some((_, Call::Begin(_))));
        let (xid, task) = if let Some((xid, call)) = call.filter(|_| self.begun) {
            (xid, Task::Call(call.into(), None))
        } else if self.received == 1 {
            match ConnectRequest::decode(frame) {
                Ok(request) if request.protocol_version == 0 => (0, Task::Greet(request.into())),
                _ => return self.abort("it speaks another protocol"),
            }
        } else {
            match decode_request(frame) {
                Ok((_, Request::Ping)) => return self.output.pings += 1,
                Ok((xid, Request::Check { .. })) => (xid, Task::UnknownOpcode),
                Ok((xid, request)) => {
                    self.last_request = Some((xid, request.opcode()));
                    (xid, Task::New(request))
                }
                Err(RequestError::NoHeader) => return self.abort("a request has no header"),
                Err(RequestError::UnknownOpcode { xid, .. }) => (xid, Task::UnknownOpcode),
                Err(RequestError::Malformed { xid, .. }) => {
                    (xid, Task::Answer(Err(ErrorCode::Marshalling)))
                }
            }
        };
        self.queued_bytes += frame.len();
        self.waiting.push_back((Ticket { xid, arrived: now.instant, bytes: frame.len() }, task));
    }

    /// Puts a task ahead of all that have not started.
    pub fn start_again(&mut self, ticket: Ticket, task: Task) {
        if let Some(later) = self.staged.replace((ticket, task)) {
            self.waiting.push_front(later);
        }
    }

    /// Starts what can start, and appends what can leave.
    pub fn poll(&mut self, shared: &mut Shared, cx: &mut Context, out: &mut BytesMut) -> Flow {
        (self.walked, self.unsent) = (false, 0);
        while self.life == Life::Open
            && !self.walked
            && !self.output.is_full()
            && let Some((ticket, task)) = self.staged.take().or_else(|| self.waiting.pop_front())
        {
            if let Some(task) = self.start(ticket, task, shared, cx) {
                self.staged = Some((ticket, task));
                break;
            }
        }
        let was_full = self.output.is_full();
        let more = !self.is_aborted() && self.release(shared, cx, out);
        match self.life {
            Life::Aborted => Flow::Close,
            Life::Ending if !self.output.has_replies() => Flow::Close,
            _ if more || self.walked || (was_full && !self.output.is_full()) => Flow::Again,
            _ => Flow::Wait,
        }
    }

    pub fn answer(&mut self, ticket: Ticket, zxid: i64, answer: &Result<Reply, ErrorCode>) {
        self.reply(ticket, self.floor, CommitWait::NotAWrite, zxid, answer);
    }

    pub fn reply(
        &mut self,
        ticket: Ticket,
        at: Timestamp,
        wait: CommitWait,
        zxid: i64,
        answer: &Result<Reply, ErrorCode>,
    ) {
        self.emit(ticket, at, zxid, wait, |out| encode_reply(out, ticket.xid, zxid, answer));
    }

    /// Ends a request with what `encode` writes, which names `zxid` and may leave once `at` is past.
    pub fn emit(
        &mut self,
        ticket: Ticket,
        at: Timestamp,
        zxid: i64,
        wait: CommitWait,
        encode: impl FnOnce(&mut BytesMut),
    ) {
        self.queued_bytes -= ticket.bytes;
        self.output.push(at, zxid, ticket.arrived, wait, encode);
    }

    /// Returns whether more can leave at once.
    fn release(&mut self, shared: &mut Shared, cx: &mut Context, out: &mut BytesMut) -> bool {
        let leased = self
            .session
            .as_ref()
            .is_none_or(|session| session.ended || session.lease.allows_output(cx.now.instant));
        if !leased || self.output.is_empty() {
            return false;
        }
        let safe_time = |shard: ShardId| cx.replicas[shard].safe_time();
        let limit = self.watches.shards().map(safe_time).fold(shared.past, Timestamp::min);
        let coming = match (self.in_flight.front(), &self.staged) {
            (Some(flight), _) => flight.floor.max(self.output.answered),
            (None, Some((_, Task::Read(_, floor, _)))) => *floor,
            _ => Timestamp::MAX,
        };
        let event_bytes = self.output.event_bytes;
        let released = self.output.release(limit, coming, cx.now.instant, &mut shared.traffic, out);
        shared.event_bytes -= event_bytes - self.output.event_bytes;
        if let Released::Until(next) = released {
            if next > shared.past {
                shared.clock_waits.insert((next, self.id));
            }
            for shard in
                self.watches.shards().filter(|&shard| cx.replicas[shard].safe_time() < next)
            {
                shared.wait_for(self.id, Behind(shard, self.floor), cx);
            }
        }
        matches!(released, Released::Part)
    }
}
