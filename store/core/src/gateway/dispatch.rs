//! Starts a connection's next request: as a write, a read, a call or an answer on the spot.

use std::mem;

use truekeeper_wire::native::Call;
use truekeeper_wire::{ErrorCode, Reply, Request, encode_event, encode_reply, encode_sasl_failure};

use super::connection::{Connection, Flight, Purpose, Task, Ticket};
use super::convoy::Member;
use super::output::CommitWait;
use super::reads::{self, Reading, Stop};
use super::view::{Pick, View};
use super::writes::Shape;
use super::{Context, Shared, quotas};
use crate::plan::{Plan, Planner};
use crate::shard::{Failure, Stage};
use crate::{ShardId, Timestamp};

impl Connection {
    /// Returns the task if it has to wait.
    pub(super) fn start(
        &mut self,
        ticket: Ticket,
        task: Task,
        shared: &mut Shared,
        cx: &mut Context,
    ) -> Option<Task> {
        // A write that was planned before its session is known would have no fence.
        if matches!(self.in_flight.front(), Some(Flight { purpose: Purpose::Greeting(_), .. })) {
            return Some(task);
        }
        let task = self.plan(task, shared, cx);
        match task {
            Task::Write(mut plan, shape) => {
                if !self.clear_for(&mut plan, ticket, shared, cx) {
                    return Some(Task::Write(plan, shape));
                }
                if shared.full {
                    quotas::refuse_growth(&mut plan, cx.placement, cx.replicas);
                }
                self.send_with_followers(Member { ticket, plan, shape }, shared, cx);
            }
            Task::New(request) if !self.in_flight.is_empty() => {
                return self.overtake(ticket, request, shared, cx).map(Task::New);
            }
            task if !self.in_flight.is_empty() => return Some(task),
            Task::Greet(request) => self.greet(*request, ticket, shared, cx),
            Task::New(request) => return self.serve(ticket, request, shared, cx),
            Task::Read(request, floor, scope) => {
                return self.read(ticket, request, floor, scope, shared, cx);
            }
            Task::Call(call, latest) => return self.call(ticket, call, latest, shared, cx),
            Task::Answer(answer) => {
                self.answer(ticket, self.floor.zxid(), &answer);
                if answer == Err(ErrorCode::SessionClosedRequireAuth) {
                    self.end();
                }
            }
            Task::UnknownOpcode => {
                self.answer(ticket, -1, &Err(ErrorCode::Unimplemented));
                self.end();
            }
        }
        None
    }

    /// Nothing that changes the connection's identities may wait before this task.
    pub(super) fn plan_ahead(&mut self, place: usize, shared: &Shared, cx: &Context) {
        let task = mem::replace(&mut self.waiting[place].1, Task::UnknownOpcode);
        self.waiting[place].1 = self.plan(task, shared, cx);
    }

    /// Picks out the writes, and the requests that are refused whatever the tree holds.
    fn plan(&self, task: Task, shared: &Shared, cx: &Context) -> Task {
        let needs_auth = match &task {
            Task::New(Request::Auth { .. } | Request::Sasl { .. } | Request::CloseSession) => false,
            Task::Call(call, _) => !matches!(**call, Call::Begin(_)),
            Task::New(_) => true,
            _ => return task,
        };
        if shared.security.require_auth && needs_auth && !self.identities.is_verified() {
            return Task::Answer(Err(ErrorCode::SessionClosedRequireAuth));
        }
        let request = match task {
            Task::New(request) => request,
            Task::Call(call, latest) => match &*call {
                Call::Transaction(operations) => match operations.requests() {
                    Some(requests) => Request::Multi(requests),
                    None => return Task::Answer(Err(ErrorCode::Marshalling)),
                },
                Call::Begin(_) if self.session.is_some() => return Task::UnknownOpcode,
                _ => return Task::Call(call, latest),
            },
            _ => unreachable!("all other tasks have been planned"),
        };
        let Some(shape) = Shape::of(&request) else { return Task::New(request) };
        let fence = self.session.as_ref().map(|session| session.fence);
        let planner = Planner::new(cx.placement, &self.identities, fence);
        let planned = match request {
            Request::Multi(ops) => planner.plan(ops),
            single => planner.plan([single]),
        };
        match planned {
            Ok(plan) if plan.parts.is_empty() => Task::Answer(shape.reply(Ok(Vec::new()))),
            Ok(plan) => Task::Write(plan, shape),
            Err(code) => {
                Task::Answer(shape.reply(Err(Failure { op: 0, stage: Stage::Child, code })))
            }
        }
    }

    /// Handles all but writes, once nothing is in flight.
    fn serve(
        &mut self,
        ticket: Ticket,
        request: Request,
        shared: &mut Shared,
        cx: &mut Context,
    ) -> Option<Task> {
        let is_sasl = matches!(request, Request::Sasl { .. });
        let authenticated = match request {
            Request::Auth { scheme, credentials } => {
                let credentials = credentials.unwrap_or_default();
                self.identities
                    .authenticate(&scheme, &credentials, &shared.security)
                    .map(|()| Reply::Empty)
            }
            Request::Sasl { token } => {
                let token = self.identities.sasl(
                    &token.unwrap_or_default(),
                    &shared.security,
                    &mut shared.rng,
                );
                token.map(|token| Reply::Token(Some(token.into())))
            }
            Request::CloseSession if let Some(session) = &self.session => {
                self.send(
                    Plan::close_session(session.fence, &session.joined),
                    ticket,
                    Purpose::Close,
                    cx,
                );
                return None;
            }
            Request::WhoAmI | Request::Reconfig { .. } => {
                let listed = (request == Request::WhoAmI)
                    .then(|| Reply::Identities(self.identities.who_am_i()));
                self.answer(ticket, self.floor.zxid(), &listed.ok_or(ErrorCode::ReconfigDisabled));
                return None;
            }
            Request::Sync { .. } => {
                let Some(latest) = cx.now.latest() else {
                    shared.clock_waits.insert((Timestamp::ZERO, self.id));
                    return Some(Task::New(request));
                };
                return self.read(ticket, request, self.floor.max(latest), Vec::new(), shared, cx);
            }
            _ => {
                let joined = self.session.as_ref().map_or(&[][..], |session| &session.joined);
                let scope = reads::scope(&request, cx.placement, joined);
                let applied = scope.iter().map(|&shard| cx.replicas[shard].shard.marks.last);
                return self.read(
                    ticket,
                    request,
                    applied.fold(self.floor, Timestamp::max),
                    scope,
                    shared,
                    cx,
                );
            }
        };
        // A client takes its last zxid from any reply, and may not have set its watches again yet.
        self.emit(ticket, self.floor, 0, CommitWait::NotAWrite, |out| match authenticated {
            Err(_) if is_sasl => encode_sasl_failure(out, ticket.xid),
            _ => encode_reply(out, ticket.xid, 0, &authenticated),
        });
        if authenticated.is_err() {
            shared.note_failed_login(self.peer.address, cx.now);
            self.end();
        }
        None
    }

    fn read(
        &mut self,
        ticket: Ticket,
        request: Request,
        floor: Timestamp,
        scope: Vec<ShardId>,
        shared: &mut Shared,
        cx: &mut Context,
    ) -> Option<Task> {
        self.read_as(ticket, request, (floor, Pick::Past), scope, shared, cx)
    }

    pub(super) fn read_as(
        &mut self,
        ticket: Ticket,
        request: Request,
        (floor, plain): (Timestamp, Pick),
        scope: Vec<ShardId>,
        shared: &mut Shared,
        cx: &mut Context,
    ) -> Option<Task> {
        let mut reading = Reading {
            view: View {
                placement: cx.placement,
                replicas: cx.replicas,
                floor,
                past: shared.past,
                at: floor,
            },
            session: self.session.as_ref().map(|session| session.fence.session).unwrap_or_default(),
            caller: self.identities.caller(),
            watches: &mut self.watches,
            watchers: &mut shared.watchers,
            missed: Vec::new(),
            walks: 0,
            plain,
        };
        let ran = reading.run(&request, &scope);
        let Reading { view: View { floor, mut at, .. }, missed, walks, .. } = reading;
        self.walked |= walks > 0;
        if matches!(request, Request::CheckWatches { .. } | Request::RemoveWatches { .. }) {
            // The answer shows that a watch has fired, so the event must come first.
            at = at.max(self.floor);
        }
        let answer = match ran {
            Ok(reply) => Ok(cx.unshifted(reply)),
            Err(Stop::Error(code)) => Err(code),
            Err(Stop::Behind(shards)) => {
                shards.into_iter().for_each(|behind| shared.wait_for(self.id, behind, cx));
                return Some(Task::Read(request, floor, scope));
            }
        };
        // Clients send setWatches in chunks, each of which must be compared with the same zxid.
        let zxid = if let Request::SetWatches { zxid, .. } = request { zxid } else { at.zxid() };
        self.floor = self.floor.max(at);
        self.emit(ticket, at, zxid, CommitWait::NotAWrite, |out| {
            missed.iter().for_each(|event| encode_event(out, -1, event));
            encode_reply(out, ticket.xid, zxid, &answer);
        });
        None
    }
}
