//! The sidecar's calls, on which the HTTP API is built. They need no session.

use std::time::Duration;

use truekeeper_wire::native::{Call, Client, When};
use truekeeper_wire::{ErrorCode, Reply};

use super::connection::{Connection, Session, Task, Ticket};
use super::handshake::is_same_secret;
use super::lease::Lease;
use super::output::CommitWait;
use super::past::{self, Refusal};
use super::view::{Behind, View};
use super::{Context, Shared};
use crate::access::{Identities, Peer};
use crate::shard::Key;
use crate::{SessionId, Timestamp, clock};

/// A read at a timestamp up to this far ahead waits for it.
const FUTURE_PATIENCE: Duration = Duration::from_secs(1);

impl Connection {
    /// `latest` is `None` when the call first runs, and then keeps the time of that run.
    pub(super) fn call(
        &mut self,
        ticket: Ticket,
        call: Box<Call>,
        latest: Option<Timestamp>,
        shared: &mut Shared,
        cx: &mut Context,
    ) -> Option<Task> {
        if let Call::Begin(client @ Client { session: None, .. }) = &*call {
            self.begin(ticket, client, shared, cx);
            return None;
        }
        let Some(mut latest) = latest.or(cx.now.latest().map(|latest| latest.max(self.floor)))
        else {
            shared.clock_waits.insert((Timestamp::ZERO, self.id));
            return Some(Task::Call(call, None));
        };
        let waits = match &*call {
            Call::Begin(client) => self.attach(ticket, client, latest, shared, cx),
            _ => self.look_back(ticket, &call, &mut latest, shared, cx),
        };
        waits.err()?.into_iter().for_each(|behind| shared.wait_for(self.id, behind, cx));
        Some(Task::Call(call, Some(latest)))
    }

    fn begin(&mut self, ticket: Ticket, client: &Client, shared: &mut Shared, cx: &Context) {
        self.watches.clear(&mut shared.watchers, cx.placement);
        self.peer = Peer { address: client.address, subject: None };
        self.identities = Identities::new(&self.peer, &shared.security);
        let signed_in = client
            .credentials
            .iter()
            .try_for_each(|secret| self.identities.sign_in(secret, &shared.security));
        self.answer(ticket, 0, &signed_in.map(|()| Reply::Empty));
        if signed_in.is_err() {
            self.end();
        }
    }

    fn attach(
        &mut self,
        ticket: Ticket,
        client: &Client,
        latest: Timestamp,
        shared: &mut Shared,
        cx: &Context,
    ) -> Result<(), Vec<Behind>> {
        let (id, password) = client.session.unwrap_or_default();
        let id = SessionId(id);
        let replica = cx.replicas.get(usize::from(id.home().0));
        if let Some(replica) = replica {
            let in_doubt = replica
                .shard
                .locked(|| Key::session(id))
                .is_some_and(|prepared| prepared.at < latest);
            if replica.horizon() < latest || in_doubt {
                return Err(vec![Behind(id.home(), latest)]);
            }
        }
        self.floor = self.floor.max(latest);
        match replica.and_then(|replica| replica.shard.homed(id)) {
            Some((fence, home)) if !home.expired && is_same_secret(&home.password.0, &password) => {
                let lease = Lease::unconfirmed(
                    Duration::from_millis(home.timeout_millis.into()),
                    cx.now.instant,
                );
                self.session =
                    Some(Session { fence, joined: home.shards.clone(), lease, ended: false });
                shared.sessions.insert((id, self.id));
                shared.report(self, cx.now);
                self.begin(ticket, client, shared, cx);
            }
            _ => {
                self.answer(ticket, 0, &Err(ErrorCode::SessionExpired));
                self.end();
            }
        }
        Ok(())
    }

    /// `present` rises if the call names no timestamp, and the history has moved past it.
    fn look_back(
        &mut self,
        ticket: Ticket,
        call: &Call,
        present: &mut Timestamp,
        shared: &mut Shared,
        cx: &Context,
    ) -> Result<(), Vec<Behind>> {
        let latest = *present;
        let resolve = |when: &When| match *when {
            When::Zxid(zxid) => Timestamp::from_zxid(zxid),
            When::UnixNanos(nanos) => clock::timestamp_at(cx.shifts(), nanos),
            When::NanosAgo(nanos) => latest.minus(Duration::from_nanos(nanos)),
        };
        let (Call::Read { at: when, .. } | Call::Changes { after: when, .. }) = call else {
            unreachable!("the other calls do not look back");
        };
        let named = when.as_ref().map(resolve);
        let is_read = matches!(call, Call::Read { .. });
        let at = named.filter(|&named| is_read || named > latest).unwrap_or(latest);
        let view = View { placement: cx.placement, replicas: cx.replicas, floor: at, past: at, at };
        let caller = self.identities.caller();
        let mut looked = match call {
            _ if at > latest.plus(FUTURE_PATIENCE) => Err(Refusal::InTheFuture),
            // To close a timestamp that has not come would delay every write to the shard.
            _ if at > latest.max(shared.past) => {
                shared.clock_waits.insert((at, self.id));
                return Err(Vec::new());
            }
            Call::Read { path, depth, .. } => past::read(view, latest, caller, path, *depth),
            Call::Changes { path, recursive, .. } => {
                past::changes(&view, caller, path, *recursive, named)
            }
            _ => unreachable!("the other calls do not look back"),
        };
        if let (None, &Err(Refusal::TooOld(oldest))) = (named, &looked) {
            *present = oldest;
            return self.look_back(ticket, call, present, shared, cx);
        }
        let at = if matches!(looked, Err(Refusal::InTheFuture)) { latest } else { at };
        let stats = looked.iter_mut().flatten().filter_map(|version| version.stat.as_mut());
        stats.for_each(|stat| clock::unshift(cx.shifts(), stat));
        let answer = past::answer(looked)?;
        self.floor = self.floor.max(at);
        self.reply(ticket, self.floor, CommitWait::NotAWrite, at.zxid(), &answer);
        Ok(())
    }
}
