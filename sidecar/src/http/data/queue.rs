//! The ephemeral children of a znode, in the order of their creation.
//!
//! A group is such a queue. In a lock or an election, the first in it holds or leads. A waiter
//! watches only the one before it, so a release wakes one waiter and not the herd.

use bytes::Bytes;
use tokio::time::Instant;
use truekeeper_client::{Data, Id, Lifetime, Member};
use truekeeper_wire::native::{Call, Depth};
use truekeeper_wire::{Acl, ErrorCode, Reply, Request};

use super::writes::ensure;
use super::{MAX_ATTEMPTS, contended, convert, sessions};
use crate::http::Refusal;
use crate::http::gateway::{Answered, Conversation};

/// The names are those that kazoo's Lock, Election and Party look for.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Lock,
    Group,
}

pub struct Queue {
    pub node: Conversation,
    pub path: String,
}

impl Queue {
    /// Everyone in it, and the timestamp of that answer.
    pub async fn members(&mut self) -> Result<(Vec<Member>, Id), Refusal> {
        let call = Call::Read { path: self.path.clone(), depth: Depth::Children, at: None };
        let Answered { zxid, result } = self.node.look(&call).await?;
        let versions = match result {
            Err(ErrorCode::NoNode) => Vec::new(),
            other => other.map_err(|code| self.node.refusal(code, &self.path))?,
        };
        let children = versions.into_iter().skip(1).filter_map(convert::znode);
        let ephemerals = children.filter(|znode| znode.stat.ephemeral_owner != Id(0));
        let mut members: Vec<_> = ephemerals
            .map(|znode| Member {
                path: znode.path,
                session: znode.stat.ephemeral_owner,
                token: znode.stat.czxid,
                data: znode.data.unwrap_or_default(),
            })
            .collect();
        members.sort_by_key(|member| member.token);
        Ok((members, Id(zxid)))
    }

    /// Gives the session a place, unless it has one, and makes `data` its data.
    pub async fn enter(&mut self, session: Id, kind: Kind, data: Bytes) -> Result<Member, Refusal> {
        let suffix = if kind == Kind::Lock { "__lock__" } else { "__party__" };
        let path = convert::child(&self.path, &format!("{session}{suffix}"));
        // Anyone must be able to see who is ahead, but need not be able to speak for them.
        let acl = match self.node.signed_in {
            true => {
                vec![Acl::anyone(Acl::READ), Acl { scheme: "auth".into(), ..Acl::anyone(Acl::ALL) }]
            }
            false => convert::open_acl(),
        };
        let ephemeral = Lifetime::Ephemeral;
        let create = convert::create(&path, data.clone(), acl, ephemeral, kind == Kind::Lock);
        let placed = |path, token| Member { path, session, token, data: Data(data.to_vec()) };
        for _ in 0..MAX_ATTEMPTS {
            let (members, _) = self.members().await?;
            let (path, request) = match members.into_iter().find(|it| it.session == session) {
                Some(own) if own.data.0 == data => return Ok(own),
                Some(Member { path, .. }) => {
                    (path.clone(), Request::SetData { path, data: Some(data.clone()), version: -1 })
                }
                None => (path.clone(), create.clone()),
            };
            match self.node.write(&request).await?.result {
                Ok(Reply::PathStat(path, stat)) => return Ok(placed(path, Id(stat.czxid))),
                Ok(Reply::Stat(stat)) => return Ok(placed(path, Id(stat.czxid))),
                Ok(_) => return Err(Refusal::mismatch()),
                Err(ErrorCode::NodeExists) => {}
                Err(ErrorCode::NoNode) => {
                    ensure(&mut self.node, &self.path, Lifetime::Container).await?;
                }
                Err(code) => return Err(self.node.refusal(code, &self.path)),
            }
        }
        Err(contended(&self.path))
    }

    /// Waits until the session is first. Returns who is first then, or at the deadline.
    pub async fn wait(&mut self, session: Id, deadline: Instant) -> Result<Member, Refusal> {
        loop {
            self.node.take_events();
            let (mut members, _) = self.members().await?;
            let Some(place) = members.iter().position(|member| member.session == session) else {
                let detail = format!("{}: the session's place in the queue is gone", self.path);
                return Err(Refusal::conflict("withdrawn", detail));
            };
            if place == 0 || Instant::now() >= deadline {
                return Ok(members.swap_remove(0));
            }
            // Its own znode too, so that a release by another request ends the wait.
            if self.watch(&members[place - 1]).await? && self.watch(&members[place]).await? {
                self.node.event_by(deadline).await?;
            }
        }
    }

    /// Returns whether the member is still there.
    async fn watch(&mut self, member: &Member) -> Result<bool, Refusal> {
        let exists = Request::Exists { path: member.path.clone(), watch: true };
        match self.node.ask(&exists).await?.result {
            Ok(_) => Ok(true),
            Err(ErrorCode::NoNode) => Ok(false),
            Err(code) => Err(self.node.refusal(code, &member.path)),
        }
    }

    /// Deletes the session's place, if it has one. Requests that raced may have made several.
    pub async fn leave(&mut self) -> Result<(), Refusal> {
        let prefix = convert::child(&self.path, "");
        for path in sessions::ephemerals(&mut self.node, &prefix).await? {
            if path == convert::child(&self.path, convert::name(&path)) {
                match self.node.write(&Request::Delete { path, version: -1 }).await?.result {
                    Ok(_) | Err(ErrorCode::NoNode) => {}
                    Err(code) => return Err(self.node.refusal(code, &self.path)),
                }
            }
        }
        Ok(())
    }
}
