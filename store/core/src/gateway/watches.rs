//! The watches of this node's connections. They fire as the local replicas apply changes.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::fast::FixedState;
use truekeeper_wire::{ErrorCode, EventType, WatchKind};

use crate::ids::{Map, Set};
use crate::{ConnectionId, Placement, ShardId, Timestamp, path};

/// Of one connection's watches: about 1.5 million with paths of usual length.
const MAX_BYTES: usize = 320 << 20;
const MAX_BYTES_IN_ALL: usize = 1 << 30;
const BYTES_PER_PATH: usize = 160;

/// A set of the kinds of watch.
pub(super) type Kinds = u8;
pub(super) const DATA: Kinds = 1;
pub(super) const CHILDREN: Kinds = 2;
pub(super) const PERSISTENT: Kinds = 4;
pub(super) const RECURSIVE: Kinds = 8;

pub(super) fn kinds(named: WatchKind) -> Kinds {
    match named {
        WatchKind::Children => CHILDREN,
        WatchKind::Data => DATA,
        WatchKind::Any => DATA | CHILDREN | PERSISTENT | RECURSIVE,
        WatchKind::Persistent => PERSISTENT,
        WatchKind::Recursive => RECURSIVE,
    }
}

/// Who watches each path.
pub(super) struct Watchers {
    by_path: Map<Rc<str>, Set<ConnectionId>>,
    recursive: usize,
    bytes: usize,
}

impl Watchers {
    pub fn is_empty(&self) -> bool {
        self.by_path.is_empty()
    }

    pub fn new(hash_seed: u64) -> Self {
        Self { by_path: Map::with_hasher(FixedState::with_seed(hash_seed)), recursive: 0, bytes: 0 }
    }

    pub fn paths(&self) -> usize {
        self.by_path.len()
    }

    /// The watched paths that a change to `path` may concern, each with a connection that watches it.
    pub fn concerned(&self, path: &str) -> Vec<(ConnectionId, Rc<str>)> {
        let levels =
            if self.recursive > 0 { usize::MAX } else { usize::from(!self.by_path.is_empty()) };
        let watched =
            path::lineage(path).take(levels).filter_map(|path| self.by_path.get_key_value(path));
        watched
            .flat_map(|(path, connections)| connections.iter().map(|&id| (id, path.clone())))
            .collect()
    }
}

#[derive(Clone, Copy, Default)]
struct Watch {
    kinds: Kinds,
    /// Lasting watches fire only on changes above these.
    persistent_since: Timestamp,
    recursive_since: Timestamp,
}

/// One connection's watches.
pub(super) struct Watches {
    connection: ConnectionId,
    by_path: Map<Rc<str>, Watch>,
    /// How many of the paths can fire on each shard.
    shards: BTreeMap<ShardId, usize>,
    bytes: usize,
}

impl Watches {
    pub fn new(connection: ConnectionId, watchers: &Watchers) -> Self {
        let by_path = Map::with_hasher(watchers.by_path.hasher().clone());
        Self { connection, by_path, shards: BTreeMap::new(), bytes: 0 }
    }

    pub fn count(&self) -> usize {
        self.by_path.len()
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> {
        self.shards.keys().copied()
    }

    pub fn has(&self, path: &str, kinds: Kinds) -> bool {
        self.get(path).kinds & kinds != 0
    }

    fn get(&self, path: &str) -> Watch {
        self.by_path.get(path).copied().unwrap_or_default()
    }

    pub fn add(
        &mut self,
        path: &str,
        kind: Kinds,
        since: Timestamp,
        watchers: &mut Watchers,
        placement: &Placement,
    ) -> Result<(), ErrorCode> {
        let mut watch = self.get(path);
        match kind & !watch.kinds {
            0 => return Ok(()),
            _ if self.bytes > MAX_BYTES || watchers.bytes > MAX_BYTES_IN_ALL => {
                return Err(ErrorCode::QuotaExceeded);
            }
            PERSISTENT => watch.persistent_since = since,
            RECURSIVE => watch.recursive_since = since,
            _ => {}
        }
        self.set(path, Watch { kinds: watch.kinds | kind, ..watch }, watchers, placement);
        Ok(())
    }

    pub fn remove(
        &mut self,
        path: &str,
        kinds: Kinds,
        watchers: &mut Watchers,
        placement: &Placement,
    ) {
        let watch = self.get(path);
        if watch.kinds & kinds != 0 {
            self.set(path, Watch { kinds: watch.kinds & !kinds, ..watch }, watchers, placement);
        }
    }

    pub fn clear(&mut self, watchers: &mut Watchers, placement: &Placement) {
        for path in self.by_path.keys().cloned().collect::<Vec<_>>() {
            self.set(&path, Watch::default(), watchers, placement);
        }
    }

    /// The kinds of watch on `watched` that an event fires. `itself` is false for a descendant's.
    pub fn fired(&self, watched: &str, itself: bool, event: EventType, at: Timestamp) -> Kinds {
        let watch = self.get(watched);
        let concerned = match event {
            EventType::Created | EventType::DataChanged => DATA | PERSISTENT | RECURSIVE,
            EventType::Deleted => DATA | CHILDREN | PERSISTENT | RECURSIVE,
            EventType::ChildrenChanged => CHILDREN | PERSISTENT,
        };
        let too_early = (PERSISTENT * u8::from(at <= watch.persistent_since))
            | (RECURSIVE * u8::from(at <= watch.recursive_since));
        watch.kinds & concerned & !too_early & if itself { Kinds::MAX } else { RECURSIVE }
    }

    fn set(&mut self, path: &str, watch: Watch, watchers: &mut Watchers, placement: &Placement) {
        let shared = watchers
            .by_path
            .get_key_value(path)
            .map_or_else(|| path.into(), |(path, _)| path.clone());
        let before = match watch.kinds {
            0 => self.by_path.remove(path),
            _ => self.by_path.insert(shared.clone(), watch),
        };
        let before = before.unwrap_or_default().kinds;
        if before == 0 {
            self.bytes += BYTES_PER_PATH + path.len();
            watchers.bytes += BYTES_PER_PATH + path.len();
            watchers.by_path.entry(shared).or_default().insert(self.connection);
        } else if watch.kinds == 0 {
            self.bytes -= BYTES_PER_PATH + path.len();
            watchers.bytes -= BYTES_PER_PATH + path.len();
            let connections = watchers.by_path.get_mut(path).expect("a watched path is listed");
            connections.remove(&self.connection);
            if connections.is_empty() {
                watchers.by_path.remove(path);
            }
        }
        watchers.recursive += usize::from(watch.kinds & RECURSIVE != 0);
        watchers.recursive -= usize::from(before & RECURSIVE != 0);

        let reach = |kinds| match kinds {
            0 => Vec::new(),
            _ if kinds & RECURSIVE != 0 => placement.shards_below(path),
            _ => vec![placement.shard_of(path)],
        };
        reach(watch.kinds)
            .into_iter()
            .for_each(|shard| *self.shards.entry(shard).or_default() += 1);
        for shard in reach(before) {
            self.shards.entry(shard).and_modify(|count| *count -= 1);
            if self.shards[&shard] == 0 {
                self.shards.remove(&shard);
            }
        }
    }
}
