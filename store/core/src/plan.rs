//! Splits a write into each shard's steps, after the checks that need no tree.

use truekeeper_wire::{CreateOp, ErrorCode, Request};

use crate::access::{AclList, Caller, Identities};
use crate::codec::Blob;
use crate::shard::{
    Action, Clear, Create, Delete, Fence, Key, SessionAction, SetData, Side, Step, Target, When,
    Work,
};
use crate::tree::Lifetime;
use crate::{Placement, ShardId, Timestamp, keeper, path};

/// ZooKeeper's limit, in milliseconds.
const MAX_TTL: i64 = (1 << 40) - 1;
/// The `auth` scheme and recursive removals make a request grow. This bounds the growth.
const MAX_GROWTH_BYTES: usize = 4 << 20;
/// Reads, which can each add a whole znode to the reply, and removals that search several shards.
const MAX_COSTLY_OPERATIONS: usize = 128;

pub(crate) struct Plan {
    pub fence: Option<Fence>,
    pub floor: Timestamp,
    pub caller: Caller,
    /// In rising order of shard.
    pub parts: Vec<(ShardId, Vec<Step>)>,
    /// Roughly how many bytes its steps have that the request did not.
    pub growth: usize,
    pub read_before: Vec<Key>,
    last_turn: u16,
}

impl Plan {
    pub fn work(&self, steps: Vec<Step>) -> Work {
        let Self { fence, floor, last_turn, .. } = *self;
        let (caller, read_before) = (self.caller.clone(), self.read_before.clone());
        Work { fence, floor, caller, steps, last_turn, read_before }
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> {
        self.parts.iter().map(|(shard, _)| *shard)
    }

    /// Joins writes of one caller, each with its number of operations. Those are numbered through.
    pub fn convoy<'a>(writes: impl IntoIterator<Item = (&'a Self, u32)>) -> Self {
        let (mut convoy, mut first_op) = (None, 0);
        for (turn, (plan, operations)) in (0..).zip(writes) {
            let convoy = convoy.get_or_insert_with(|| Self::new(plan.fence, plan.caller.clone()));
            for (shard, steps) in &plan.parts {
                for Step { op, action, .. } in steps {
                    convoy.push(*shard, Step { op: first_op + op, action: action.clone(), turn });
                }
            }
            (convoy.growth, convoy.last_turn) = (convoy.growth + plan.growth, turn);
            first_op += operations;
        }
        convoy.expect("a convoy has writes")
    }

    /// The shard, if there is only one.
    pub fn lane(&self) -> Option<ShardId> {
        if let [(only, _)] = &self.parts[..] { Some(*only) } else { None }
    }

    fn new(fence: Option<Fence>, caller: Caller) -> Self {
        Self {
            fence,
            floor: Timestamp::ZERO,
            caller,
            parts: Vec::new(),
            growth: 0,
            read_before: Vec::new(),
            last_turn: 0,
        }
    }

    fn add(&mut self, shard: ShardId, op: u32, action: Action) {
        self.push(shard, Step { op, action, turn: 0 });
    }

    fn push(&mut self, shard: ShardId, step: Step) {
        match self.parts.binary_search_by_key(&shard, |(shard, _)| *shard) {
            Ok(index) => self.parts[index].1.push(step),
            Err(index) => self.parts.insert(index, (shard, vec![step])),
        }
    }

    /// The same change to a session's record on each of `shards`.
    pub fn for_session(fence: Option<Fence>, shards: &[ShardId], action: SessionAction) -> Self {
        let mut plan = Self::new(fence, Caller::system());
        shards.iter().for_each(|&shard| plan.add(shard, 0, Action::Session(action.clone())));
        plan
    }

    pub fn join(fence: Fence, shards: &[ShardId]) -> Self {
        let mut plan = Self::for_session(Some(fence), shards, SessionAction::Join);
        plan.add(fence.session.home(), 0, Action::Session(SessionAction::List(shards.into())));
        plan
    }

    pub fn close_session(fence: Fence, shards: &[ShardId]) -> Self {
        Self::for_session(Some(fence), shards, SessionAction::Close { listed: shards.len() })
    }

    pub fn delete_due(path: &str, placement: &Placement) -> Self {
        let mut plan = Self::new(None, Caller::system());
        plan.delete(placement, 0, Target { path: path.into(), version: -1 }, When::Due);
        plan
    }

    fn delete(&mut self, placement: &Placement, op: u32, target: Target, when: When) {
        let (shard, child_shard) = sides(placement, &target.path);
        let side = if child_shard.is_some() { Side::Parent } else { Side::Both };
        if let Some(shard) = child_shard {
            self.add(
                shard,
                op,
                Action::Delete(Delete { target: target.clone(), side: Side::Child, when }),
            );
        }
        self.add(shard, op, Action::Delete(Delete { target, side, when }));
    }
}

/// The parent's shard, and the znode's if that is another. An invalid path fails at its parent.
fn sides(placement: &Placement, path: &str) -> (ShardId, Option<ShardId>) {
    let parent = placement.shard_of(path::parent(path));
    (
        parent,
        Some(placement.shard_of(path))
            .filter(|&child| child != parent && path::validate(path).is_ok()),
    )
}

pub(crate) struct Planner<'a> {
    placement: &'a Placement,
    identities: &'a Identities,
    plan: Plan,
    costly: usize,
}

impl<'a> Planner<'a> {
    pub fn new(placement: &'a Placement, identities: &'a Identities, fence: Option<Fence>) -> Self {
        let plan = Plan::new(fence, identities.caller().clone());
        Self { placement, identities, plan, costly: 0 }
    }

    /// Fails only if the first operation does. A later one must let those before it fail first.
    pub fn plan(mut self, ops: impl IntoIterator<Item = Request>) -> Result<Plan, ErrorCode> {
        for (op, request) in (0..).zip(ops) {
            if let Err(code) = self.add(op, request) {
                let (shard, _) = self.plan.parts.first().ok_or(code)?;
                self.plan.add(*shard, op, Action::Refuse(code.code()));
                break;
            }
        }
        Ok(self.plan)
    }

    fn add(&mut self, op: u32, request: Request) -> Result<(), ErrorCode> {
        match request {
            Request::Create { path, data, acl, flags, ttl, opcode } => {
                let lifetime = self.lifetime(flags, ttl, opcode)?;
                require(has_parent(&path))?;
                let (acl, sequential) = (self.resolve(acl)?, matches!(flags, 2 | 3 | 6));
                let (shard, child_shard) = sides(self.placement, &path);
                let (data, if_absent) = (data.map(Blob::new), opcode == CreateOp::IfNotExists);
                let mut create = Create {
                    path,
                    side: Side::Both,
                    data,
                    acl,
                    lifetime,
                    sequential,
                    if_absent,
                    over_quota: false,
                };
                if let Some(child_shard) = child_shard.filter(|_| !sequential) {
                    self.plan.add(
                        child_shard,
                        op,
                        Action::Create(Create { side: Side::Child, ..create.clone() }),
                    );
                    create = Create {
                        side: Side::Parent,
                        data: None,
                        acl: AclList::default(),
                        ..create
                    };
                }
                self.plan.add(shard, op, Action::Create(create));
            }
            Request::Delete { path, version } => {
                require(has_parent(&path) && !path::is_built_in(&path))?;
                self.plan.delete(self.placement, op, Target { path, version }, When::Always);
            }
            Request::RemoveRecursive { path, limit } => {
                let (_, target) = self.target(path, -1)?;
                require(!path::is_built_in(&target.path))?;
                let shards = self.placement.shards_below(&target.path);
                if shards.len() > 1 {
                    self.count_costly()?;
                }
                self.expand(shards.len() * (target.path.len() + 16))?;
                let limit = limit.checked_sub(1).ok_or(ErrorCode::NotEmpty)?;
                let clear = Clear { path: target.path.clone(), limit, spans: shards.len() > 1 };
                shards
                    .into_iter()
                    .for_each(|shard| self.plan.add(shard, op, Action::Clear(clear.clone())));
                self.plan.delete(self.placement, op, target, When::Present);
            }
            Request::SetData { path, data, version } => {
                let (shard, target) = self.target(path, version)?;
                let set = SetData { target, data: data.map(Blob::new), over_quota: false };
                self.plan.add(shard, op, Action::SetData(set));
            }
            Request::SetAcl { path, acl, version } => {
                let (shard, target) = self.target(path, version)?;
                let acl = self.resolve(acl)?;
                self.plan.add(shard, op, Action::SetAcl(target, acl));
            }
            Request::Check { path, version } => {
                let (shard, target) = self.target(path, version)?;
                self.plan.add(shard, op, Action::Check(target));
            }
            Request::CheckNotExists { path, version } => {
                let (shard, target) = self.target(path, version)?;
                self.plan.add(shard, op, Action::CheckAbsent(target));
            }
            Request::GetData { path, .. } => {
                let (shard, target) = self.target(path, -1)?;
                self.count_costly()?;
                self.plan.add(shard, op, Action::Read(target));
            }
            _ => return Err(ErrorCode::Unimplemented),
        }
        Ok(())
    }

    fn target(&self, path: String, version: i32) -> Result<(ShardId, Target), ErrorCode> {
        require(path::validate(&path).is_ok() && !keeper::holds(&path))?;
        Ok((self.placement.shard_of(&path), Target { path, version }))
    }

    fn lifetime(
        &self,
        flags: i32,
        ttl: Option<i64>,
        opcode: CreateOp,
    ) -> Result<Lifetime, ErrorCode> {
        match (flags, ttl) {
            (2 | 3, _) if opcode == CreateOp::IfNotExists => Err(ErrorCode::BadArguments),
            (0..=4, None) if opcode == CreateOp::Container => Ok(Lifetime::Container),
            (0 | 2 | 4, None) => Ok(Lifetime::Persistent),
            (1 | 3, None) => self
                .plan
                .fence
                .map(|fence| Lifetime::Ephemeral(fence.session))
                .ok_or(ErrorCode::BadArguments),
            (5 | 6, Some(ttl @ 1..=MAX_TTL)) => Ok(Lifetime::Ttl(ttl as u64)),
            _ => Err(ErrorCode::BadArguments),
        }
    }

    fn resolve(&mut self, acl: Vec<truekeeper_wire::Acl>) -> Result<AclList, ErrorCode> {
        let acl = self.identities.resolve(acl)?;
        self.expand(acl.bytes()).map(|()| acl)
    }

    fn count_costly(&mut self) -> Result<(), ErrorCode> {
        self.costly += 1;
        require(self.costly <= MAX_COSTLY_OPERATIONS)
    }

    fn expand(&mut self, bytes: usize) -> Result<(), ErrorCode> {
        self.plan.growth += bytes;
        require(self.plan.growth <= MAX_GROWTH_BYTES)
    }
}

/// All that ZooKeeper asks of a path before it looks for the parent.
fn has_parent(path: &str) -> bool {
    path.contains('/') && !path.contains('\0') && !keeper::holds(path)
}

fn require(condition: bool) -> Result<(), ErrorCode> {
    condition.ok_or(ErrorCode::BadArguments)
}
