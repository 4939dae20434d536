//! The ephemeral children of a znode, in the order of their creation.
//!
//! A group is such a queue. In a lock or an election, the first in it holds or leads. A waiter
//! watches only the one before it, so a release wakes one waiter and not the herd.
//!
//! A session's requests may overlap on several nodes, and a write that was given up on may still
//! apply. None may delete a place that a later request was told it has. So:
//! - a request that takes over a place writes to it, which raises its version;
//! - a place is taken over or deleted only at a version that the request has seen;
//! - no name is used twice, since a new znode starts again at version 0.

use bytes::Bytes;
use tokio::time::Instant;
use truekeeper_client::{Data, Id, Lifetime, Member};
use truekeeper_wire::native::{Call, Depth};
use truekeeper_wire::{Acl, ErrorCode, Reply, Request, Stat};

use super::writes::ensure;
use super::{MAX_ATTEMPTS, contended, convert};
use crate::http::Refusal;
use crate::http::gateway::{Answered, Conversation};

/// The names are those that kazoo's Lock, Election and Party look for.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Lock,
    Group,
}

#[derive(Clone)]
pub struct Place {
    pub member: Member,
    version: i32,
}

pub enum Standing {
    First(Member),
    Behind { holder: Id, previous: String },
}

pub struct Queue {
    node: Conversation,
    pub path: String,
    /// This request has made or taken over a place.
    entered: bool,
}

impl Place {
    fn new(path: String, data: Vec<u8>, stat: Stat) -> Self {
        let (session, token, claim) = (Id(stat.ephemeral_owner), Id(stat.czxid), Id(stat.mzxid));
        let member = Member { path, session, token, claim, data: Data(data) };
        Self { member, version: stat.version }
    }

    /// Whether the request that wrote this also created it, so that no other was told of it.
    pub fn is_new(&self) -> bool {
        self.version == 0
    }

    fn deletion(&self) -> Request {
        Request::Delete { path: self.member.path.clone(), version: self.version }
    }
}

impl Queue {
    pub fn new(node: Conversation, path: String) -> Self {
        Self { node, path, entered: false }
    }

    /// Everyone in it, and the timestamp of that answer.
    pub async fn places(&mut self) -> Result<(Vec<Place>, Id), Refusal> {
        let call = Call::Read { path: self.path.clone(), depth: Depth::Children, at: None };
        let Answered { zxid, result } = self.node.look(&call).await?;
        let versions = match result {
            Err(ErrorCode::NoNode) => Vec::new(),
            other => other.map_err(|code| self.node.refusal(code, &self.path))?,
        };
        let mut places: Vec<_> = (versions.into_iter().skip(1))
            .filter_map(|child| {
                let stat = child.stat.filter(|stat| stat.ephemeral_owner != 0)?;
                Some(Place::new(child.path, child.data.map(Vec::from).unwrap_or_default(), stat))
            })
            .collect();
        places.sort_by_key(|place| place.member.token);
        Ok((places, Id(zxid)))
    }

    /// The session's places, the earliest first. It has several only while requests race.
    async fn places_of(&mut self, session: Id) -> Result<Vec<Place>, Refusal> {
        let (places, _) = self.places().await?;
        Ok(places.into_iter().filter(|place| place.member.session == session).collect())
    }

    /// Gives the session a place, or takes over the one that it has, and makes `data` its data.
    pub async fn enter(&mut self, session: Id, kind: Kind, data: Bytes) -> Result<Place, Refusal> {
        let mut made: Option<Place> = None;
        for _ in 0..MAX_ATTEMPTS {
            let earliest = self.places_of(session).await?.into_iter().next();
            let request = match (made.take(), earliest) {
                (Some(made), Some(earliest)) if earliest.member.token < made.member.token => {
                    // Another request of the session got there first.
                    self.delete(&made).await?;
                    continue;
                }
                (Some(made), Some(earliest)) if earliest.member.path == made.member.path => {
                    return Ok(made);
                }
                // A release has taken it along.
                (Some(_), _) => continue,
                (None, Some(Place { member: Member { path, .. }, version })) => {
                    Request::SetData { path, data: Some(data.clone()), version }
                }
                (None, None) => self.creation(session, kind, data.clone()),
            };
            match (self.node.write(&request).await?.result, request) {
                (Ok(Reply::PathStat(path, stat)), _) => {
                    (self.entered, made) = (true, Some(Place::new(path, data.to_vec(), stat)));
                }
                (Ok(Reply::Stat(stat)), Request::SetData { path, .. }) => {
                    self.entered = true;
                    return Ok(Place::new(path, data.to_vec(), stat));
                }
                (Ok(_), _) => return Err(Refusal::mismatch()),
                (Err(ErrorCode::BadVersion), _) => {}
                (Err(ErrorCode::NoNode), _) => {
                    ensure(&mut self.node, &self.path, Lifetime::Container).await?;
                }
                (Err(code), _) => return Err(self.node.refusal(code, &self.path)),
            }
        }
        Err(contended(&self.path))
    }

    fn creation(&self, session: Id, kind: Kind, data: Bytes) -> Request {
        let suffix = if kind == Kind::Lock { "__lock__" } else { "__party__" };
        let name = format!("{session}-{:016x}{suffix}", rand::random::<u64>());
        // Anyone must be able to see who is ahead, but need not be able to speak for them.
        let acl = match self.node.signed_in {
            true => {
                vec![Acl::anyone(Acl::READ), Acl { scheme: "auth".into(), ..Acl::anyone(Acl::ALL) }]
            }
            false => convert::open_acl(),
        };
        let path = convert::child(&self.path, &name);
        convert::create(&path, data, acl, Lifetime::Ephemeral, kind == Kind::Lock)
    }

    /// Any other refusal would say that nothing changed, while a place may be left in the queue.
    pub fn interrupted(&self, refusal: Refusal) -> Refusal {
        let Refusal(cause) = &refusal;
        if !self.entered || matches!(&*cause.code, "held" | "withdrawn" | "session_expired") {
            return refusal;
        }
        Refusal::outcome_unknown(format!("the session may have a place there: {}", cause.detail))
    }

    pub async fn standing(&mut self, own: &Place) -> Result<Standing, Refusal> {
        self.node.take_events();
        let (mut places, _) = self.places().await?;
        match places.iter().position(|place| place.member.path == own.member.path) {
            Some(0) => Ok(Standing::First(places.swap_remove(0).member)),
            Some(rank) => Ok(Standing::Behind {
                holder: places[0].member.session,
                previous: places.swap_remove(rank - 1).member.path,
            }),
            None => {
                let detail = format!("{}: the session's place in the queue is gone", self.path);
                Err(Refusal::conflict("withdrawn", detail))
            }
        }
    }

    /// Returns when the standing may have changed, at the deadline, or once `cancelled` resolves.
    pub async fn wait(
        &mut self,
        own: &Place,
        previous: &str,
        deadline: Instant,
        cancelled: impl Future<Output = ()>,
    ) -> Result<(), Refusal> {
        // Its own znode too, so that a release by another request ends the wait.
        if self.watch(previous).await? && self.watch(&own.member.path).await? {
            tokio::select! {
                woken = self.node.event_by(deadline) => drop(woken?),
                () = cancelled => {}
            }
        }
        Ok(())
    }

    /// Returns whether the znode is still there.
    async fn watch(&mut self, path: &str) -> Result<bool, Refusal> {
        match self.node.ask(&Request::Exists { path: path.into(), watch: true }).await?.result {
            Ok(_) => Ok(true),
            Err(ErrorCode::NoNode) => Ok(false),
            Err(code) => Err(self.node.refusal(code, path)),
        }
    }

    /// Deletes a place that has never been first, unless a later request has taken it over.
    /// Returns false if `previous` is gone, so that the place may be first by now.
    pub async fn give_up(&mut self, own: &Place, previous: &str) -> Result<bool, Refusal> {
        let still_behind = Request::Check { path: previous.into(), version: -1 };
        match self.node.transact(&[still_behind, own.deletion()]).await?.1 {
            Err((0, ErrorCode::NoNode)) => Ok(false),
            Ok(_) | Err((_, ErrorCode::NoNode | ErrorCode::BadVersion)) => Ok(true),
            Err((_, code)) => Err(self.node.refusal(code, &self.path)),
        }
    }

    /// Returns false if a later request has taken the place over.
    pub async fn delete(&mut self, place: &Place) -> Result<bool, Refusal> {
        match self.node.write(&place.deletion()).await?.result {
            Ok(_) | Err(ErrorCode::NoNode) => Ok(true),
            Err(ErrorCode::BadVersion) => Ok(false),
            Err(code) => Err(self.node.refusal(code, &self.path)),
        }
    }

    /// Deletes the session's place, unless it was claimed after `claim` or while this runs.
    pub async fn leave(&mut self, session: Id, claim: Option<Id>) -> Result<(), Refusal> {
        let claimed_again = |path| {
            let detail = format!("{path}: a later request of the session has the place");
            Err(Refusal::conflict("claimed_again", detail))
        };
        let mut places = self.places_of(session).await?;
        let Some(own) = places.first() else { return Ok(()) };
        if claim.is_some_and(|claim| own.member.claim > claim) {
            return claimed_again(&self.path);
        }
        // No request is told of a later place while the earliest exists, so they go in one step.
        loop {
            let deletions = Vec::from_iter(places.iter().map(Place::deletion));
            match self.node.transact(&deletions).await?.1 {
                Ok(_) => return Ok(()),
                Err((0, ErrorCode::NoNode)) if places.len() == 1 => return Ok(()),
                Err((later @ 1.., ErrorCode::NoNode)) => drop(places.remove(later)),
                Err((_, ErrorCode::NoNode | ErrorCode::BadVersion)) => {
                    return claimed_again(&self.path);
                }
                Err((_, code)) => return Err(self.node.refusal(code, &self.path)),
            }
        }
    }
}
