//! Runs one shard's share of a write against the tree.
//!
//! The checks come in ZooKeeper's order. A run notes the key of all that it reads or changes, and
//! its result depends on nothing else, so work that holds those locks runs the same a second time.

use std::cmp::Reverse;

use truekeeper_wire::native::MAX_TRANSACTION_READ_BYTES;
use truekeeper_wire::{Acl, ErrorCode, EventType};

use super::command::{Action, Clear, Create, Delete, SetData, Side, Target, When, Work};
use super::outcome::{Change, Failure, Stage, Value};
use super::{Key, Session};
use crate::access::AclList;
use crate::ids::Map;
use crate::tree::{Slot, State, Tree, Znode};
use crate::{SessionId, Timestamp, path};

pub(super) struct Execution<'a> {
    pub tree: &'a mut Tree,
    pub sessions: &'a Map<SessionId, Session>,
    pub changes: &'a mut Vec<Change>,
    pub work: &'a Work,
    pub at: Timestamp,
    pub op: u32,
    pub read_bytes: usize,
    pub cleared: Vec<(u32, u32)>,
    /// `None` if no lock is held or to be taken.
    pub keys: Option<Vec<Key>>,
    /// The session's new record, or with `None` its removal.
    pub session_update: Option<(SessionId, Option<Session>)>,
}

type Ran = Result<Option<Value>, ErrorCode>;

impl Execution<'_> {
    pub fn run(&mut self) -> Result<Vec<(u32, Value)>, Failure> {
        self.check_fence().map_err(|code| Failure { op: 0, stage: Stage::Session, code })?;
        let (mut values, start) = (Vec::new(), self.at);
        for step in &self.work.steps {
            (self.op, self.at) = (step.op, start.at_turn(step.turn));
            let stage = |side| if side == Side::Child { Stage::Child } else { Stage::Parent };
            let (stage, ran) = match &step.action {
                Action::Create(create) => (stage(create.side), self.create(create)),
                Action::Delete(delete) => (stage(delete.side), self.delete(delete)),
                Action::SetData(set) => (Stage::Child, self.set_data(set)),
                Action::SetAcl(target, acl) => (Stage::Child, self.set_acl(target, acl)),
                Action::Check(target) => (Stage::Child, self.check(target)),
                Action::CheckAbsent(target) => (Stage::Child, self.check_absent(target)),
                Action::Read(target) => (Stage::Child, self.read(target)),
                Action::Clear(clear) => (Stage::Subtree, self.clear(clear)),
                Action::Refuse(code) => (
                    Stage::Child,
                    Err(ErrorCode::from_code(*code).unwrap_or(ErrorCode::SystemError)),
                ),
                Action::Session(action) => {
                    (Stage::Session, self.change_session(action).map(|()| None))
                }
            };
            let value = ran.map_err(|code| Failure { op: step.op, stage, code })?;
            values.extend(value.map(|value| (step.op, value)));
        }
        Ok(values)
    }

    pub fn touch(&mut self, key: Key) {
        if let Some(keys) = &mut self.keys {
            keys.push(key);
        }
    }

    fn touch_slot(&mut self, slot: Slot) {
        if let Some(keys) = &mut self.keys {
            keys.push(Key::path(&self.tree.path(slot)));
        }
    }

    /// Finds a znode or a link to one.
    fn find(&mut self, path: &str) -> Option<Slot> {
        if let Some(keys) = &mut self.keys {
            keys.push(Key::path(path));
        }
        self.tree.find(path).filter(|&slot| self.tree.state(slot).exists())
    }

    /// Finds a znode on which the caller has `perms`.
    fn open(&mut self, path: &str, perms: i32) -> Result<(Slot, &Znode), ErrorCode> {
        let slot = self.find(path).ok_or(ErrorCode::NoNode)?;
        let znode = self.tree.state(slot).znode().ok_or(ErrorCode::NoNode)?;
        self.work.caller.require(perms, &znode.acl)?;
        Ok((slot, znode))
    }

    fn report(&mut self, kind: EventType, slot: Slot, acl: &AclList, growth: i64) {
        self.changes.push(Change {
            at: self.at,
            op: self.op,
            kind,
            slot,
            acl: acl.clone(),
            growth,
        });
    }

    fn create(&mut self, create: &Create) -> Ran {
        let (mut parent, mut numbered, mut parent_is_ephemeral) = (Slot::ELSEWHERE, None, false);
        if create.side != Side::Child {
            let (slot, znode) = self.open(path::parent(&create.path), Acl::CREATE)?;
            numbered = create.sequential.then(|| path::sequential(&create.path, znode.creations));
            (parent, parent_is_ephemeral) = (slot, znode.lifetime.owner().is_some());
        }
        let path = numbered.unwrap_or_else(|| create.path.clone());
        path::validate(&path).map_err(|_| ErrorCode::BadArguments)?;
        match self.find(&path) {
            Some(_) if create.if_absent => {
                return Ok(
                    (create.side != Side::Parent).then(|| Value::Created(path, Default::default()))
                );
            }
            Some(_) => return Err(ErrorCode::NodeExists),
            None if parent_is_ephemeral => return Err(ErrorCode::NoChildrenForEphemerals),
            None if create.over_quota => return Err(ErrorCode::QuotaExceeded),
            None => {}
        }
        let value = if create.side == Side::Parent {
            self.tree.insert(&path, parent, State::Link(create.lifetime.owner()), self.at);
            None
        } else {
            let acl = self.tree.share(&create.acl);
            let znode = Znode::new(create.data.clone(), acl.clone(), create.lifetime, self.at);
            let stat = znode.stat();
            let slot = self.tree.insert(&path, parent, State::Present(znode), self.at);
            self.report(EventType::Created, slot, &acl, stat.data_length.into());
            Some(Value::Created(path, stat))
        };
        self.count_child(parent, 1);
        Ok(value)
    }

    /// Notes one child more or less, if the parent is on this shard.
    fn count_child(&mut self, parent: Slot, difference: i32) {
        let Some(mut znode) = self.tree.state(parent).znode().cloned() else { return };
        znode.children += difference;
        znode.creations = znode.creations.saturating_add(difference.max(0));
        znode.children_changed = self.at;
        self.touch_slot(parent);
        self.report(EventType::ChildrenChanged, parent, &znode.acl, 0);
        self.tree.put(parent, State::Present(znode), self.at);
    }

    fn delete(&mut self, Delete { target, side, when }: &Delete) -> Ran {
        let allowed = match side {
            Side::Child => Ok(()),
            _ => self.open(path::parent(&target.path), Acl::DELETE).map(drop),
        };
        let slot = match allowed.and_then(|()| self.find(&target.path).ok_or(ErrorCode::NoNode)) {
            Err(ErrorCode::NoNode) if *when == When::Present => return Ok(None),
            found => found?,
        };
        if let Some(znode) = self.tree.state(slot).znode() {
            expect_version(target, znode.version)?;
            if znode.children > 0
                || (*when == When::Due && znode.due().is_none_or(|due| due > self.at))
            {
                return Err(ErrorCode::NotEmpty);
            }
        }
        self.remove(slot);
        Ok(None)
    }

    pub fn remove(&mut self, slot: Slot) {
        self.touch_slot(slot);
        if let Some(znode) = self.tree.state(slot).znode() {
            let (acl, size) = (znode.acl.clone(), znode.bytes().len() as i64);
            self.report(EventType::Deleted, slot, &acl, -size);
        }
        self.tree.put(slot, State::Absent, self.at);
        self.count_child(self.tree.parent(slot), -1);
    }

    fn set_data(&mut self, set: &SetData) -> Ran {
        let (slot, znode) = self.open(&set.target.path, Acl::WRITE)?;
        if set.over_quota {
            return Err(ErrorCode::QuotaExceeded);
        }
        expect_version(&set.target, znode.version)?;
        let (size, version, acl) =
            (znode.bytes().len(), znode.version.wrapping_add(1), znode.acl.clone());
        let znode = Znode { data: set.data.clone(), version, acl, ..*znode };
        let znode = Znode { modified: self.at, ..znode };
        self.report(
            EventType::DataChanged,
            slot,
            &znode.acl,
            znode.bytes().len() as i64 - size as i64,
        );
        self.store(slot, znode)
    }

    fn set_acl(&mut self, target: &Target, acl: &AclList) -> Ran {
        let (slot, znode) = self.open(&target.path, Acl::ADMIN)?;
        expect_version(target, znode.acl_version)?;
        let mut znode = znode.clone();
        znode.acl_version = znode.acl_version.wrapping_add(1);
        znode.acl = self.tree.share(acl);
        self.store(slot, znode)
    }

    fn store(&mut self, slot: Slot, znode: Znode) -> Ran {
        let stat = znode.stat();
        self.tree.put(slot, State::Present(znode), self.at);
        Ok(Some(Value::Changed(stat)))
    }

    fn check(&mut self, target: &Target) -> Ran {
        let (_, znode) = self.open(&target.path, Acl::READ)?;
        expect_version(target, znode.version).map(|()| None)
    }

    fn read(&mut self, target: &Target) -> Ran {
        let (_, znode) = self.open(&target.path, Acl::READ)?;
        let (data, stat) = (znode.data.clone(), znode.stat());
        self.read_bytes += stat.data_length as usize;
        if self.read_bytes > MAX_TRANSACTION_READ_BYTES {
            return Err(ErrorCode::Marshalling);
        }
        Ok(Some(Value::Read(data, stat)))
    }

    fn check_absent(&mut self, target: &Target) -> Ran {
        match self.check(target) {
            Ok(_) => Err(ErrorCode::NodeExists),
            Err(ErrorCode::NoNode | ErrorCode::BadVersion) => Ok(None),
            refused => refused,
        }
    }

    fn clear(&mut self, clear: &Clear) -> Ran {
        let top = self.find(&clear.path).filter(|&slot| self.tree.state(slot).znode().is_some());
        let znode = |tree: &'_ Tree, slot| {
            tree.state(slot).znode().map(|znode| (znode.children, znode.acl.clone()))
        };
        let caller = &self.work.caller;
        let may_empty = |(children, acl): (i32, AclList)| {
            if children > 0 { caller.require(Acl::DELETE, &acl) } else { Ok(()) }
        };
        top.and_then(|top| znode(self.tree, top)).map_or(Ok(()), may_empty)?;

        let (mut found, mut count) = (Vec::new(), 0);
        for slot in self.tree.within(&clear.path, clear.spans).filter(|&slot| Some(slot) != top) {
            count += u32::from(self.tree.state(slot).znode().is_some());
            found.push(slot);
            if count > clear.limit {
                break;
            }
        }
        // A znode may appear in a subtree that spans shards without touching what is here now. And
        // which znodes a walk that was cut short has seen differs between replicas.
        if clear.spans || count > clear.limit {
            self.touch(Key::SHARD);
        } else {
            found.iter().for_each(|&slot| self.touch_slot(slot));
        }
        if count > clear.limit {
            return Err(ErrorCode::NotEmpty);
        }
        found.iter().filter_map(|&slot| znode(self.tree, slot)).try_for_each(may_empty)?;
        self.remove_all(found);
        self.cleared.push((self.op, count));
        Ok(None)
    }

    /// Removes children before their parents, in the same order on every replica.
    pub fn remove_all(&mut self, mut slots: Vec<Slot>) {
        slots.sort_by_cached_key(|&slot| Reverse(self.tree.path(slot)));
        slots.into_iter().for_each(|slot| self.remove(slot));
    }
}

fn expect_version(target: &Target, actual: i32) -> Result<(), ErrorCode> {
    if target.version == -1 || target.version == actual {
        Ok(())
    } else {
        Err(ErrorCode::BadVersion)
    }
}
