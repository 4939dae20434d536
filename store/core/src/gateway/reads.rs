//! Answers the requests that read the tree or change the connection's watches.
//!
//! A read that finds a replica behind is run again later, so it sets no watch before its last wait.

use std::borrow::Cow;
use std::collections::BTreeSet;

use truekeeper_wire::{
    Acl, ErrorCode, Event, EventType, ListFilter, OpResult, Reply, Request, WatchMode,
};

use super::quotas;
use super::view::{Behind, Found, Pick, View};
use super::watches::{self, CHILDREN, DATA, Kinds, PERSISTENT, RECURSIVE, Watchers, Watches};
use crate::access::Caller;
use crate::codec::Blob;
use crate::tree::Znode;
use crate::{Placement, SessionId, ShardId, Timestamp, keeper, path};

pub(super) enum Stop {
    Behind(Vec<Behind>),
    Error(ErrorCode),
}

impl From<Vec<Behind>> for Stop {
    fn from(behind: Vec<Behind>) -> Self {
        Self::Behind(behind)
    }
}

impl From<ErrorCode> for Stop {
    fn from(code: ErrorCode) -> Self {
        Self::Error(code)
    }
}

/// The shards that a request must see at one timestamp. None for a read of one znode.
pub(super) fn scope(request: &Request, placement: &Placement, joined: &[ShardId]) -> Vec<ShardId> {
    match request {
        Request::GetData { path, .. } | Request::Exists { path, .. }
            if quotas::counted_by(path).is_some() =>
        {
            placement.shards().collect()
        }
        Request::GetAllChildrenNumber { path }
        | Request::AddWatch { path, mode: WatchMode::Recursive } => {
            placement.shards_below(or_root(path))
        }
        Request::AddWatch { path, .. } => vec![placement.shard_of(path)],
        Request::GetEphemerals { .. } => joined.into(),
        Request::MultiRead(reads) => {
            let own = reads.iter().filter_map(read_path).map(|path| placement.shard_of(path));
            let wider = reads.iter().flat_map(|read| scope(read, placement, joined));
            own.chain(wider).collect::<BTreeSet<_>>().into_iter().collect()
        }
        Request::SetWatches { data, exist, child, persistent, recursive, .. } => {
            let own = [data, exist, child, persistent]
                .into_iter()
                .flatten()
                .map(|path| placement.shard_of(path));
            let wider = recursive.iter().flat_map(|path| placement.shards_below(path));
            own.chain(wider).collect::<BTreeSet<_>>().into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn read_path(request: &Request) -> Option<&str> {
    match request {
        Request::Exists { path, .. }
        | Request::GetData { path, .. }
        | Request::GetAcl { path }
        | Request::GetChildren { path, .. }
        | Request::FilteredList { path, .. }
        | Request::GetAllChildrenNumber { path } => Some(or_root(path)),
        _ => None,
    }
}

pub(super) fn or_root(path: &str) -> &str {
    if path.is_empty() { path::ROOT } else { path }
}

pub(super) struct Reading<'a> {
    pub view: View<'a>,
    pub session: SessionId,
    pub caller: &'a Caller,
    pub watches: &'a mut Watches,
    pub watchers: &'a mut Watchers,
    /// What the watches of a setWatches missed. They go out just before its reply.
    pub missed: Vec<Event>,
    /// How many subtrees it has gone through.
    pub walks: usize,
    /// The version that a read of one znode shows, if it sets no watch.
    pub plain: Pick,
}

/// A znode of the tree, or one of `/keeper`.
struct Opened<'a> {
    znode: Cow<'a, Znode>,
    found: Option<Found<'a>>,
}

impl<'a> Reading<'a> {
    pub fn run(&mut self, request: &Request, scope: &[ShardId]) -> Result<Reply, Stop> {
        self.view.settle(scope)?;
        Ok(match request {
            Request::Sync { path } => Reply::Path(path.clone()),
            Request::MultiRead(reads) => {
                let in_keepers_form = request.is_keeper_extension();
                let results =
                    reads.iter().map(|read| match (self.read(read, Pick::Floor), read.opcode()) {
                        (Ok(reply), opcode) => Ok(OpResult::Done { opcode, reply }),
                        (Err(Stop::Error(error)), opcode) if in_keepers_form => {
                            Ok(OpResult::KeeperFailed { opcode, error })
                        }
                        (Err(Stop::Error(error)), _) => Ok(OpResult::Failed(error)),
                        (Err(behind), _) => Err(behind),
                    });
                let mut bytes = 0;
                let bounded = results.map(|result| {
                    bytes += result.as_ref().map_or(0, size);
                    if bytes > MAX_MULTI_READ_BYTES {
                        Err(ErrorCode::Marshalling.into())
                    } else {
                        result
                    }
                });
                Reply::Multi(bounded.collect::<Result<_, _>>()?)
            }
            Request::GetEphemerals { prefix } => {
                Reply::Children(self.view.ephemerals(self.session, scope, prefix))
            }
            Request::AddWatch { path, mode } => {
                self.watch(
                    path,
                    if *mode == WatchMode::Recursive { RECURSIVE } else { PERSISTENT },
                )?;
                Reply::Count(0)
            }
            Request::CheckWatches { path, kind } | Request::RemoveWatches { path, kind } => {
                // A watch must first fire on all that the session has seen.
                self.view.complete(self.watches.shards())?;
                if !self.watches.has(path, watches::kinds(*kind)) {
                    return Err(ErrorCode::NoWatcher.into());
                }
                if matches!(request, Request::RemoveWatches { .. }) {
                    self.watches.remove(
                        path,
                        watches::kinds(*kind),
                        self.watchers,
                        self.view.placement,
                    );
                }
                Reply::Empty
            }
            Request::SetWatches { zxid, data, exist, child, persistent, recursive } => {
                self.set_watches(Timestamp::from_zxid(*zxid), data, exist, child)?;
                persistent.iter().try_for_each(|path| self.watch(path, PERSISTENT))?;
                recursive.iter().try_for_each(|path| self.watch(path, RECURSIVE))?;
                Reply::Empty
            }
            Request::GetAllChildrenNumber { .. } => self.read(request, Pick::Floor)?,
            Request::Exists { watch: true, .. }
            | Request::GetData { watch: true, .. }
            | Request::GetChildren { watch: true, .. }
            | Request::FilteredList { watch: true, .. } => self.read(request, Pick::Newest)?,
            _ => self.read(request, self.plain)?,
        })
    }

    /// A read of one znode. With [`Pick::Newest`] it also sets a watch.
    fn read(&mut self, request: &Request, pick: Pick) -> Result<Reply, Stop> {
        let path = read_path(request).ok_or(ErrorCode::Unimplemented)?;
        let exists = matches!(request, Request::Exists { .. });
        if exists && path.contains('\0') {
            return Err(ErrorCode::BadArguments.into());
        }
        let Some(Opened { znode, found }) =
            self.open(path, pick, exists || matches!(request, Request::GetData { .. }))?
        else {
            if exists && pick == Pick::Newest {
                self.watch(path, DATA)?;
            }
            return Err(ErrorCode::NoNode.into());
        };
        let perms = if matches!(request, Request::GetAcl { .. }) {
            Acl::READ | Acl::ADMIN
        } else {
            Acl::READ
        };
        self.caller.require(perms, &znode.acl)?;
        let names = |filter| match &found {
            Some(found) => {
                let wanted = |&(_, ephemeral): &(_, bool)| match filter {
                    ListFilter::All => true,
                    ListFilter::Persistent => !ephemeral,
                    ListFilter::Ephemeral => ephemeral,
                };
                found
                    .children()
                    .filter(wanted)
                    .map(|(child, _)| found.tree.name(child).into())
                    .collect()
            }
            None if znode.children > 0 && filter != ListFilter::Ephemeral => {
                keeper::CHILDREN.map(Into::into).into()
            }
            None => Vec::new(),
        };
        let (reply, kind) = match request {
            Request::Exists { .. } => (Reply::Stat(znode.stat()), DATA),
            Request::GetData { .. } => (Reply::Data(znode.data(), znode.stat()), DATA),
            Request::GetChildren { with_stat: false, .. } => {
                (Reply::Children(names(ListFilter::All)), CHILDREN)
            }
            Request::GetChildren { .. } => {
                (Reply::ChildrenStat(names(ListFilter::All), znode.stat()), CHILDREN)
            }
            Request::FilteredList { filter, .. } => {
                (Reply::ChildrenStat(names(*filter), znode.stat()), CHILDREN)
            }
            Request::GetAcl { .. } => {
                return Ok(Reply::Acl(znode.acl.shown_to(self.caller), znode.stat()));
            }
            _ if found.is_none() => return Ok(Reply::Count(znode.children)),
            _ => return Ok(Reply::Count((self.measure(path)?.0 - 1) as i32)),
        };
        if pick == Pick::Newest {
            self.watch(path, kind)?;
        }
        Ok(reply)
    }

    fn open(&mut self, path: &str, pick: Pick, counts: bool) -> Result<Option<Opened<'a>>, Stop> {
        if keeper::holds(path) {
            return Ok(
                keeper::znode(path).map(|znode| Opened { znode: Cow::Owned(znode), found: None })
            );
        }
        let Some(found) = self.view.find(path, pick)? else { return Ok(None) };
        let mut znode = Cow::Borrowed(found.znode);
        if let Some(top) = quotas::counted_by(path).filter(|_| counts) {
            let (count, bytes) = self.measure(top)?;
            znode.to_mut().data = Some(Blob::new(format!("count={count},bytes={bytes}")));
        }
        Ok(Some(Opened { znode, found: Some(found) }))
    }

    fn measure(&mut self, top: &str) -> Result<(u64, u64), ErrorCode> {
        self.walks += 1;
        if self.walks > MAX_WALKS {
            Err(ErrorCode::BadArguments)
        } else {
            Ok(self.view.measure(top))
        }
    }

    /// Compares Stats with the last zxid that the client saw, as ZooKeeper does.
    fn set_watches(
        &mut self,
        seen: Timestamp,
        data: &[String],
        exist: &[String],
        child: &[String],
    ) -> Result<(), Stop> {
        let (mut missed, mut to_set) = (Vec::new(), Vec::new());
        for (paths, kind, existed) in
            [(data, DATA, true), (exist, DATA, false), (child, CHILDREN, true)]
        {
            for path in paths {
                let event = match self.open(path, Pick::Newest, false)?.map(|opened| opened.znode) {
                    None => existed.then_some(EventType::Deleted),
                    Some(_) if !existed => Some(EventType::Created),
                    Some(znode) if kind == DATA => {
                        (znode.modified > seen).then_some(EventType::DataChanged)
                    }
                    Some(znode) => {
                        (znode.children_changed > seen).then_some(EventType::ChildrenChanged)
                    }
                };
                match event {
                    Some(kind) => missed.push(Event { kind, path: path.clone() }),
                    None => to_set.push((path, kind)),
                }
            }
        }
        self.missed = missed;
        Ok(to_set.into_iter().try_for_each(|(path, kind)| self.watch(path, kind))?)
    }

    /// A lasting watch starts above all that its shards have applied, since it cannot fire on that.
    fn watch(&mut self, path: &str, kind: Kinds) -> Result<(), ErrorCode> {
        if kind & (PERSISTENT | RECURSIVE) != 0 {
            let shards = self.view.placement.shards_below(path).into_iter();
            let applied = shards.map(|shard| self.view.replicas[shard].shard.marks.last);
            self.view.at = applied.fold(self.view.at, Timestamp::max);
        }
        self.watches.add(path, kind, self.view.at, self.watchers, self.view.placement)
    }
}

/// How many quotas' statistics one multiRead may ask for.
const MAX_WALKS: usize = 16;
/// A small multiRead can name one large znode many times.
const MAX_MULTI_READ_BYTES: usize = 64 << 20;

fn size(result: &OpResult) -> usize {
    match result {
        OpResult::Done { reply: Reply::Data(data, _), .. } => {
            data.as_ref().map_or(0, |data| data.len())
        }
        OpResult::Done {
            reply: Reply::Children(names) | Reply::ChildrenStat(names, _), ..
        } => names.iter().map(|name| size_of::<String>() + name.len()).sum(),
        _ => 0,
    }
}
