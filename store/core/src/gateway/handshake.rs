//! Opens a session, or moves one to this connection.
//!
//! Either is a write, so it also puts the connection's floor above all that anyone has seen.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::seq::IteratorRandom;
use truekeeper_wire::{ConnectRequest, ConnectResponse, ErrorCode};

use super::connection::{Connection, Purpose, Session, Task, Ticket};
use super::lease::Lease;
use super::output::CommitWait;
use super::{Context, Shared};
use crate::codec::Blob;
use crate::plan::Plan;
use crate::shard::{Fence, Home, SessionAction};
use crate::{SessionId, ShardId, Timestamp};

pub const SESSION_TIMEOUT_MILLIS: RangeInclusive<i32> = 1_000..=120_000;

/// A handshake in flight, and what it gives if it succeeds.
pub(super) struct Greeting {
    request: ConnectRequest,
    password: [u8; 16],
    epoch: u64,
    joined: Vec<ShardId>,
    sent: Instant,
}

fn granted_millis(request: &ConnectRequest) -> u32 {
    request.timeout_ms.clamp(*SESSION_TIMEOUT_MILLIS.start(), *SESSION_TIMEOUT_MILLIS.end()) as u32
}

impl Connection {
    pub(super) fn greet(
        &mut self,
        request: ConnectRequest,
        ticket: Ticket,
        shared: &mut Shared,
        cx: &mut Context,
    ) {
        let Some(latest) = cx.now.latest() else { return self.abort("the time has no bound") };
        let timeout_millis = granted_millis(&request);
        // A zxid from the future comes from another store, or this node's clock is wrong.
        let seen =
            Some(Timestamp::from_zxid(request.last_zxid_seen)).filter(|&seen| seen <= latest);
        self.floor = self.floor.max(seen.unwrap_or_default());

        let session = SessionId(request.session_id);
        let (plan, password, epoch, joined) = if session.0 == 0 {
            let led = cx.placement.shards().filter(|&shard| cx.replicas[shard].leader.is_some());
            let shards = vec![led.choose(&mut shared.rng).unwrap_or_default()];
            let password: [u8; 16] = shared.rng.random();
            let stored = Blob::new(password);
            let home =
                Home { timeout_millis, password: stored, shards: shards.clone(), expired: false };
            (Plan::for_session(None, &shards, SessionAction::Open(home)), password, 0, shards)
        } else {
            let replica = cx.replicas.get(usize::from(session.home().0));
            let (Some(replica), Ok(password)) =
                (replica, <[u8; 16]>::try_from(&request.password[..]))
            else {
                return self.turn_away(&request, ticket);
            };
            let (fence, shards) = match replica.shard.homed(session) {
                Some((_, home)) if home.expired || !is_same_secret(&home.password.0, &password) => {
                    return self.turn_away(&request, ticket);
                }
                Some(_) if seen.is_none() => {
                    return self.abort("it has seen a zxid from the future");
                }
                Some((fence, home)) => (fence, home.shards.clone()),
                // The replica may lag, so the log must tell. No session ever gets to this epoch.
                None => (Fence { session, epoch: u64::MAX - 1 }, vec![session.home()]),
            };
            let resume = SessionAction::Resume { listed: shards.len(), timeout_millis };
            (Plan::for_session(Some(fence), &shards, resume), password, fence.epoch + 1, shards)
        };
        let greeting = Greeting { request, password, epoch, joined, sent: cx.now.instant };
        self.send(plan, ticket, Purpose::Greeting(greeting.into()), cx);
    }

    pub(super) fn greeted(
        &mut self,
        Greeting { request, password, epoch, joined, sent }: Greeting,
        ticket: Ticket,
        at: Timestamp,
        refusal: Option<ErrorCode>,
        shared: &mut Shared,
        cx: &Context,
    ) {
        match refusal {
            // The record changed after it was read. The replica now has that change.
            Some(ErrorCode::SessionMoved) => self.start_again(ticket, Task::Greet(request.into())),
            Some(_) => self.turn_away(&request, ticket),
            None => {
                let session_id =
                    if request.session_id == 0 { at.zxid() } else { request.session_id };
                let (fence, millis) =
                    (Fence { session: SessionId(session_id), epoch }, granted_millis(&request));
                let lease = Lease::new(Duration::from_millis(millis.into()), sent, cx.now.instant);
                self.session = Some(Session { fence, joined, lease, ended: false });
                shared.sessions.insert((fence.session, self.id));
                let read_only = request.read_only.map(|_| false);
                self.welcome(
                    ticket,
                    at,
                    &ConnectResponse { timeout_ms: millis as i32, session_id, password, read_only },
                );
            }
        }
    }

    fn turn_away(&mut self, request: &ConnectRequest, ticket: Ticket) {
        self.welcome(ticket, self.floor, &ConnectResponse::expired(request));
        self.end();
    }

    fn welcome(&mut self, ticket: Ticket, at: Timestamp, response: &ConnectResponse) {
        self.emit(ticket, at, 0, CommitWait::NotAWrite, |out| response.encode(out));
    }
}

/// Takes the same time wherever they differ.
pub(super) fn is_same_secret(stored: &[u8], shown: &[u8; 16]) -> bool {
    stored
        .try_into()
        .is_ok_and(|stored| u128::from_ne_bytes(stored) ^ u128::from_ne_bytes(*shown) == 0)
}
