//! ZooKeeper's quotas. A client sets one on `/p` by writing `/zookeeper/quota/p/zookeeper_limits`.
//!
//! A subtree can span shards, so the gateway judges a write by its own replicas. A connection's
//! writes under a hard limit go one at a time, so each connection can overshoot by one write.

use truekeeper_wire::EventType;

use crate::codec::Blob;
use crate::ids::Map;
use crate::plan::Plan;
use crate::replica::Replica;
use crate::shard::{Action, Change, Side};
use crate::tree::{Slot, Tree};
use crate::{Placement, ShardId, path};

/// The subtree whose size this znode shows.
pub(super) fn counted_by(path: &str) -> Option<&str> {
    subtree(path, "/zookeeper_stats")
}

fn subtree<'p>(path: &'p str, file: &str) -> Option<&'p str> {
    path.strip_circumfix(path::QUOTAS, file).filter(|top| top.starts_with('/'))
}

#[derive(Clone, Copy, Default)]
struct Quota {
    znodes: i64,
    bytes: i64,
    max_znodes: Option<i64>,
    max_bytes: Option<i64>,
}

impl Quota {
    fn parse(limits: &[u8]) -> Self {
        let text = String::from_utf8_lossy(limits);
        let limit = |name| {
            let value = text.split([',', ';']).find_map(|pair| pair.strip_prefix(name))?;
            value.trim_matches('=').parse().ok().filter(|&limit: &i64| limit >= 0)
        };
        Self {
            max_znodes: limit("countHardLimit="),
            max_bytes: limit("byteHardLimit="),
            ..Self::default()
        }
    }

    /// Returns whether the growth breaks a limit.
    fn grow(&mut self, znodes: i64, bytes: i64) -> bool {
        self.znodes += znodes;
        self.bytes += bytes;
        (znodes != 0 && self.max_znodes.is_some_and(|max| self.znodes > max))
            || (bytes != 0 && self.max_bytes.is_some_and(|max| self.bytes > max))
    }
}

#[derive(Default)]
pub(super) struct Quotas {
    /// By the top of the subtree. `None` when they must be counted anew.
    known: Option<Map<String, Quota>>,
}

impl Quotas {
    pub fn forget(&mut self) {
        self.known = None;
    }

    pub fn note(&mut self, path: &str, change: &Change) {
        if subtree(path, "/zookeeper_limits").is_some() {
            self.forget();
        }
        let Some(known) = self.known.as_mut().filter(|known| !known.is_empty()) else { return };
        let znodes = i64::from(change.kind == EventType::Created)
            - i64::from(change.kind == EventType::Deleted);
        for top in path::lineage(path) {
            known.get_mut(top).map(|quota| quota.grow(znodes, change.growth));
        }
    }

    /// Marks the steps that would break a limit, and returns the shards whose sizes that rests on.
    pub fn judge(
        &mut self,
        plan: &mut Plan,
        placement: &Placement,
        replicas: &[Replica],
    ) -> Vec<ShardId> {
        let known = self.known.get_or_insert_with(|| count(replicas));
        if known.is_empty() {
            return Vec::new();
        }
        let mut steps: Vec<_> = plan.parts.iter_mut().flat_map(|(_, steps)| steps).collect();
        steps.sort_by_key(|step| step.op);
        let mut grown: Map<&str, Quota> = Map::default();
        for step in steps {
            let size = |path: &str| stored_bytes(path, placement, replicas);
            let (path, znodes, bytes, over) = match &mut step.action {
                Action::Create(create) if create.side != Side::Parent => {
                    (&create.path, 1, length(&create.data), &mut create.over_quota)
                }
                Action::SetData(set) => (
                    &set.target.path,
                    0,
                    length(&set.data) - size(&set.target.path),
                    &mut set.over_quota,
                ),
                Action::Delete(delete) if delete.side != Side::Parent => {
                    (&delete.target.path, -1, -size(&delete.target.path), &mut false)
                }
                _ => continue,
            };
            if path.matches('/').count() <= path::MAX_DEPTH
                && let Some((top, quota)) =
                    path::lineage(path).find_map(|top| known.get_key_value(top))
                && quota.max_znodes.or(quota.max_bytes).is_some()
            {
                *over = grown.entry(top).or_insert(*quota).grow(znodes, bytes);
            }
        }
        grown.keys().flat_map(|top| placement.shards_below(top)).collect()
    }
}

/// Marks the steps that would make the tree grow.
pub(super) fn refuse_growth(plan: &mut Plan, placement: &Placement, replicas: &[Replica]) {
    for step in plan.parts.iter_mut().flat_map(|(_, steps)| steps) {
        match &mut step.action {
            Action::Create(create) => create.over_quota = true,
            Action::SetData(set) => {
                set.over_quota |=
                    length(&set.data) > stored_bytes(&set.target.path, placement, replicas);
            }
            _ => {}
        }
    }
}

fn length(data: &Option<Blob>) -> i64 {
    data.as_ref().map_or(0, |data| data.0.len() as i64)
}

pub(super) fn stored_bytes(path: &str, placement: &Placement, replicas: &[Replica]) -> i64 {
    let tree = &replicas[placement.shard_of(path)].shard.tree;
    tree.find(path).map_or(0, |slot| data_bytes(tree, slot))
}

fn data_bytes(tree: &Tree, slot: Slot) -> i64 {
    tree.state(slot).znode().map_or(0, |znode| znode.bytes().len() as i64)
}

fn count(replicas: &[Replica]) -> Map<String, Quota> {
    let system = &replicas[ShardId(0)].shard.tree;
    let limits = system.within(path::QUOTAS, false).filter_map(|slot| {
        let top = subtree(&system.path(slot), "/zookeeper_limits")?.to_owned();
        Some((top, Quota::parse(system.state(slot).znode()?.bytes())))
    });
    let counted = limits.map(|(top, mut quota)| {
        for tree in replicas.iter().map(|replica| &replica.shard.tree) {
            for slot in tree.within(&top, true).filter(|&slot| tree.state(slot).znode().is_some()) {
                quota.grow(1, data_bytes(tree, slot));
            }
        }
        (top, quota)
    });
    counted.collect()
}
