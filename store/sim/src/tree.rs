//! One plain tree that runs one request at a time: what the cluster must look like from outside.

use std::collections::BTreeMap;

use truekeeper_core::Timestamp;
use truekeeper_wire::native::Version;
use truekeeper_wire::{
    CreateOp, Data, ErrorCode, Event, EventType, ListFilter, OpResult, Reply, Request, Stat,
};

use crate::history::{Outcome, operations};
use crate::receipts::{EPHEMERAL, SEQUENTIAL};

pub const SYSTEM: &str = "/zookeeper";

pub fn child(parent: &str, name: &str) -> String {
    format!("{}/{name}", parent.trim_end_matches('/'))
}

pub fn is_within(path: &str, top: &str) -> bool {
    path.strip_prefix(top)
        .is_some_and(|rest| top == "/" || rest.is_empty() || rest.starts_with('/'))
}

pub fn split(path: &str) -> (&str, &str) {
    let (parent, name) = path.rsplit_once('/').expect("a path is absolute");
    (if parent.is_empty() { "/" } else { parent }, name)
}

#[derive(Clone, Default)]
struct Znode {
    data: Data,
    stat: Stat,
    /// How many children it has ever had.
    sequence: i32,
}

pub struct Tree {
    znodes: BTreeMap<String, Znode>,
    /// What has happened, with its zxid, in order.
    pub changes: Vec<(i64, Event)>,
    /// Each state that a write left a znode in, by zxid and then path.
    pub versions: Vec<Version>,
    /// The running write's zxid, and what it has replaced.
    zxid: i64,
    undo: Vec<(String, Option<Znode>)>,
}

impl Tree {
    pub fn new() -> Self {
        let built_in = |(path, num_children): (&str, i32)| {
            let stat = Stat { num_children, cversion: -num_children, ..Stat::default() };
            (path.to_owned(), Znode { data: Some(Default::default()), stat, sequence: 0 })
        };
        let znodes = [("/", 1), (SYSTEM, 2), ("/zookeeper/config", 0), ("/zookeeper/quota", 0)];
        let (changes, versions, zxid, undo) = Default::default();
        Self { znodes: znodes.map(built_in).into(), changes, versions, zxid, undo }
    }

    pub fn write(&mut self, request: &Request, session: i64, zxid: i64) -> Outcome {
        self.zxid = zxid;
        self.undo.clear();
        let (ops, changes, mut replies) = (operations(request), self.changes.len(), Vec::new());
        let ran = ops.iter().try_for_each(|op| self.apply(op, session).map(|it| replies.push(it)));
        if ran.is_err() {
            self.changes.truncate(changes);
            while let Some((path, before)) = self.undo.pop() {
                self.store(&path, before);
            }
        }
        self.keep_versions();
        let results = match (request, ran) {
            (Request::Multi(_), Ok(())) => {
                let done =
                    |(op, reply): (&Request, _)| OpResult::Done { opcode: op.opcode(), reply };
                ops.iter().zip(replies).map(done).collect()
            }
            (Request::Multi(_), Err(error)) => {
                let mut results = vec![OpResult::RolledBack; replies.len()];
                results.push(OpResult::Failed(error));
                results.resize(ops.len(), OpResult::Failed(ErrorCode::RuntimeInconsistency));
                results
            }
            (_, ran) => return ran.map(|()| replies.remove(0)),
        };
        Ok(Reply::Multi(results))
    }

    fn keep_versions(&mut self) {
        let mut existed = BTreeMap::new();
        existed.extend(self.undo.iter().rev().map(|(path, before)| (path, before.is_some())));
        for (path, existed) in existed {
            let znode = self.znodes.get(path);
            if existed || znode.is_some() {
                let data = znode.and_then(|znode| Some(znode.data.as_ref()?.to_vec().into()));
                let stat = znode.map(|znode| znode.stat);
                self.versions.push(Version { path: path.clone(), zxid: self.zxid, stat, data });
            }
        }
    }

    fn apply(&mut self, op: &Request, session: i64) -> Outcome {
        match op {
            Request::Create { path, data, flags, opcode, .. } => {
                let owner = if flags & EPHEMERAL != 0 { session } else { 0 };
                let sequence = self.find(split(path).0)?.sequence;
                let path = match flags & SEQUENTIAL {
                    0 => path.clone(),
                    _ => format!("{path}{sequence:010}"),
                };
                return match (self.create(&path, data, owner), opcode) {
                    (Ok(stat), CreateOp::Create2) => Ok(Reply::PathStat(path, stat)),
                    (Ok(_), _) | (Err(ErrorCode::NodeExists), CreateOp::IfNotExists) => {
                        Ok(Reply::Path(path))
                    }
                    (Err(error), _) => Err(error),
                };
            }
            Request::SetData { path, data, version } => {
                self.check(path, *version)?;
                let (zxid, time) = (self.zxid, self.time());
                self.note(EventType::DataChanged, path);
                return Ok(Reply::Stat(self.edit(path, |znode| {
                    let stat = &mut znode.stat;
                    (stat.mzxid, stat.mtime, stat.data_length) = (zxid, time, length(data));
                    stat.version += 1;
                    znode.data = data.clone();
                })));
            }
            Request::SetAcl { path, version, .. } => {
                expect_version(*version, self.find(path)?.stat.aversion)?;
                return Ok(Reply::Stat(self.edit(path, |znode| znode.stat.aversion += 1)));
            }
            Request::Delete { path, version } => match self.check(path, *version)?.num_children {
                0 => self.remove(path),
                _ => return Err(ErrorCode::NotEmpty),
            },
            Request::Check { path, version } => _ = self.check(path, *version)?,
            Request::CheckNotExists { path, version } => {
                if self.check(path, *version).is_ok() {
                    return Err(ErrorCode::NodeExists);
                }
            }
            Request::RemoveRecursive { path, limit } => {
                let doomed = Vec::from_iter(self.subtree(path).map(|(path, _)| path.clone()));
                if doomed.len() > *limit as usize {
                    return Err(ErrorCode::NotEmpty);
                }
                doomed.iter().rev().for_each(|path| self.remove(path));
            }
            Request::CloseSession => {
                self.ephemerals(session).iter().rev().for_each(|path| self.remove(path));
            }
            _ => unreachable!("the workload has no write like {op:?}"),
        }
        Ok(Reply::Empty)
    }

    pub fn read(&self, request: &Request, session: i64) -> Outcome {
        Ok(match request {
            Request::Exists { path, .. } => Reply::Stat(self.find(path)?.stat),
            Request::GetData { path, .. } => {
                self.find(path).map(|znode| Reply::Data(znode.data.clone(), znode.stat))?
            }
            Request::GetChildren { path, with_stat, .. } => {
                let (names, stat) = (self.children(path, ListFilter::All), self.find(path)?.stat);
                if *with_stat { Reply::ChildrenStat(names, stat) } else { Reply::Children(names) }
            }
            Request::FilteredList { path, filter, .. } => {
                Reply::ChildrenStat(self.children(path, *filter), self.find(path)?.stat)
            }
            Request::GetAllChildrenNumber { path } => {
                self.find(path).map(|_| Reply::Count(self.subtree(path).count() as i32 - 1))?
            }
            Request::GetEphemerals { prefix } => {
                let owned = self.ephemerals(session).into_iter();
                Reply::Children(owned.filter(|path| path.starts_with(prefix)).collect())
            }
            Request::MultiRead(reads) => {
                let result = |read: &Request| match self.read(read, session) {
                    Ok(reply) => OpResult::Done { opcode: read.opcode(), reply },
                    Err(error) => OpResult::Failed(error),
                };
                Reply::Multi(reads.iter().map(result).collect())
            }
            Request::Sync { path } => Reply::Path(path.clone()),
            Request::AddWatch { .. } => Reply::Count(0),
            Request::SetWatches { .. } => Reply::Empty,
            _ => unreachable!("the workload has no read like {request:?}"),
        })
    }

    fn create(&mut self, path: &str, data: &Data, owner: i64) -> Result<Stat, ErrorCode> {
        if self.znodes.contains_key(path) {
            return Err(ErrorCode::NodeExists);
        }
        if self.find(split(path).0)?.stat.ephemeral_owner != 0 {
            return Err(ErrorCode::NoChildrenForEphemerals);
        }
        let stat = Stat {
            czxid: self.zxid,
            mzxid: self.zxid,
            pzxid: self.zxid,
            ctime: self.time(),
            mtime: self.time(),
            ephemeral_owner: owner,
            data_length: length(data),
            ..Stat::default()
        };
        self.replace(path, Some(Znode { data: data.clone(), stat, sequence: 0 }));
        self.note(EventType::Created, path);
        self.count_child(path, 1);
        Ok(stat)
    }

    fn remove(&mut self, path: &str) {
        self.replace(path, None);
        self.note(EventType::Deleted, path);
        self.count_child(path, -1);
    }

    fn count_child(&mut self, path: &str, difference: i32) {
        let (parent, zxid) = (split(path).0, self.zxid);
        self.note(EventType::ChildrenChanged, parent);
        self.edit(parent, |znode| {
            znode.sequence += difference.max(0);
            znode.stat.num_children += difference;
            znode.stat.cversion += 1;
            znode.stat.pzxid = zxid;
        });
    }

    fn edit(&mut self, path: &str, change: impl FnOnce(&mut Znode)) -> Stat {
        let mut znode = self.znodes[path].clone();
        change(&mut znode);
        let stat = znode.stat;
        self.replace(path, Some(znode));
        stat
    }

    fn replace(&mut self, path: &str, znode: Option<Znode>) {
        let before = self.store(path, znode);
        self.undo.push((path.to_owned(), before));
    }

    fn store(&mut self, path: &str, znode: Option<Znode>) -> Option<Znode> {
        match znode {
            Some(znode) => self.znodes.insert(path.to_owned(), znode),
            None => self.znodes.remove(path),
        }
    }

    fn note(&mut self, kind: EventType, path: &str) {
        self.changes.push((self.zxid, Event { kind, path: path.to_owned() }));
    }

    fn time(&self) -> i64 {
        Timestamp::from_zxid(self.zxid).unix_millis()
    }

    fn find(&self, path: &str) -> Result<&Znode, ErrorCode> {
        self.znodes.get(path).ok_or(ErrorCode::NoNode)
    }

    fn check(&self, path: &str, version: i32) -> Result<Stat, ErrorCode> {
        let stat = self.find(path)?.stat;
        expect_version(version, stat.version).map(|()| stat)
    }

    fn subtree(&self, top: &str) -> impl Iterator<Item = (&String, &Znode)> {
        let from_top = self.znodes.range(top.to_owned()..);
        let prefixed = from_top.take_while(move |(path, _)| path.starts_with(top));
        prefixed.filter(move |(path, _)| is_within(path, top))
    }

    fn children(&self, parent: &str, filter: ListFilter) -> Vec<String> {
        let is_wanted = |znode: &Znode| match filter {
            ListFilter::All => true,
            ListFilter::Persistent => znode.stat.ephemeral_owner == 0,
            ListFilter::Ephemeral => znode.stat.ephemeral_owner != 0,
        };
        let below = self.subtree(parent).skip(1).filter(|(_, znode)| is_wanted(znode));
        let names = below.map(|(path, _)| split(path)).filter(|(above, _)| *above == parent);
        names.map(|(_, name)| name.to_owned()).collect()
    }

    fn ephemerals(&self, session: i64) -> Vec<String> {
        let owned = self.znodes.iter().filter(|(_, znode)| znode.stat.ephemeral_owner == session);
        owned.map(|(path, _)| path.clone()).collect()
    }
}

fn expect_version(wanted: i32, actual: i32) -> Result<(), ErrorCode> {
    (wanted == -1 || wanted == actual).ok_or(ErrorCode::BadVersion)
}

fn length(data: &Data) -> i32 {
    data.as_ref().map_or(0, |data| data.len() as i32)
}
