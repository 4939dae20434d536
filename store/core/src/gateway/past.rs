//! Reads of whole subtrees at one timestamp, and of what changed between two (P7).
//!
//! An old version is shown only to a client that its own ACL and the znode's newest both admit.

use truekeeper_wire::native::{Answer, Depth, Version};
use truekeeper_wire::{Acl, ErrorCode, Reply};

use super::view::{Behind, Pick, View, Walk};
use crate::access::Caller;
use crate::tree::{Slot, Tree, Znode};
use crate::{ShardId, Timestamp, path};

const MAX_ANSWER_BYTES: usize = 64 << 20;

pub(super) enum Refusal {
    Behind(Vec<Behind>),
    Error(ErrorCode),
    TooOld(Timestamp),
    InTheFuture,
    TooLarge,
}

pub(super) fn answer(
    looked: Result<Vec<Version>, Refusal>,
) -> Result<Result<Reply, ErrorCode>, Vec<Behind>> {
    let answer = match looked {
        Err(Refusal::Behind(shards)) => return Err(shards),
        Err(Refusal::Error(code)) => return Ok(Err(code)),
        Err(Refusal::TooOld(oldest)) => Answer::TooOld(oldest.zxid()),
        Err(Refusal::InTheFuture) => Answer::InTheFuture,
        Err(Refusal::TooLarge) => Answer::TooLarge(MAX_ANSWER_BYTES as u64),
        Ok(versions) => Answer::Versions(versions),
    };
    Ok(Ok(answer.to_reply()))
}

#[derive(Default)]
struct Listing {
    versions: Vec<Version>,
    bytes: usize,
}

impl Listing {
    fn push(&mut self, path: &str, since: Timestamp, znode: Option<&Znode>) -> Result<(), Refusal> {
        self.bytes +=
            size_of::<Version>() + path.len() + znode.map_or(0, |znode| znode.bytes().len());
        if self.bytes > MAX_ANSWER_BYTES {
            return Err(Refusal::TooLarge);
        }
        let data = znode.and_then(Znode::data).map(|data| data.to_vec().into());
        self.versions.push(Version {
            path: path.into(),
            zxid: since.zxid(),
            stat: znode.map(Znode::stat),
            data,
        });
        Ok(())
    }
}

/// The shards that hold the znode or its subtree, and their oldest timestamp. They must be complete
/// up to `now` even for a read of the past, since the present ACLs count.
fn reach(
    view: &View,
    now: Timestamp,
    top: &str,
    below: bool,
) -> Result<(Vec<ShardId>, Timestamp), Refusal> {
    path::validate(top).map_err(|_| Refusal::Error(ErrorCode::BadArguments))?;
    let shards =
        if below { view.placement.shards_below(top) } else { vec![view.placement.shard_of(top)] };
    View { floor: view.floor.max(now), ..*view }
        .complete(shards.iter().copied())
        .map_err(Refusal::Behind)?;
    let oldest = shards.iter().map(|&shard| view.replicas[shard].shard.tree.oldest()).max();
    Ok((shards, oldest.unwrap_or_default()))
}

fn admits(caller: &Caller, tree: &Tree, slot: Slot, znode: &Znode) -> bool {
    let newest = tree.versions(slot).find_map(|version| version.state.znode());
    newest.into_iter().chain([znode]).all(|znode| caller.may(Acl::READ, &znode.acl))
}

/// Reads at the view's floor. One znode that the client may not read refuses the whole.
pub(super) fn read(
    mut view: View,
    now: Timestamp,
    caller: &Caller,
    top: &str,
    depth: Depth,
) -> Result<Vec<Version>, Refusal> {
    let (_, oldest) = reach(&view, now, top, depth != Depth::Znode)?;
    if view.floor < oldest {
        return Err(Refusal::TooOld(oldest));
    }
    let (mut listing, mut walk) = (Listing::default(), Walk::new(top));
    while let Some(path) = walk.next_path() {
        let found = view.find(&path, Pick::Floor).map_err(Refusal::Behind)?;
        let found = found.ok_or(Refusal::Error(ErrorCode::NoNode))?;
        if !admits(caller, found.tree, found.slot, found.znode) {
            return Err(Refusal::Error(ErrorCode::NoAuth));
        }
        listing.push(&path, found.since, Some(found.znode))?;
        if depth == Depth::Subtree || (depth == Depth::Children && path == top) {
            walk.add(found.tree, found.children().map(|(child, _)| child));
        }
    }
    listing.versions.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(listing.versions)
}

/// Lists the versions that began after `after` and up to the view's floor.
pub(super) fn changes(
    view: &View,
    caller: &Caller,
    top: &str,
    recursive: bool,
    after: Option<Timestamp>,
) -> Result<Vec<Version>, Refusal> {
    let (shards, oldest) = reach(view, view.floor, top, recursive)?;
    if after.unwrap_or(view.floor) < oldest {
        return Err(Refusal::TooOld(oldest));
    }
    let (start, mut listing) = (after.unwrap_or(oldest), Listing::default());
    for tree in shards.into_iter().map(|shard| &view.replicas[shard].shard.tree) {
        let own = tree.find(top);
        let changed = recursive.then(|| tree.changed_after(start)).into_iter().flatten();
        let below =
            changed.filter(|&slot| Some(slot) != own && path::is_within(&tree.path(slot), top));
        for slot in own.into_iter().chain(below) {
            let mut steps =
                tree.steps(slot).skip_while(|version| version.since > view.floor).peekable();
            while let Some(version) = steps.next() {
                let is_first = version.since <= start;
                let znode = version.state.znode();
                // A deletion is judged by the ACL that it ended.
                let judged = znode.or(steps.peek().and_then(|before| before.state.znode()));
                let wanted = !is_first || (after.is_none() && Some(slot) == own && znode.is_some());
                if wanted && judged.is_some_and(|judged| admits(caller, tree, slot, judged)) {
                    listing.push(&tree.path(slot), version.since, znode)?;
                }
                if is_first {
                    break;
                }
            }
        }
    }
    listing.versions.sort_unstable_by(|a, b| (a.zxid, &a.path).cmp(&(b.zxid, &b.path)));
    Ok(listing.versions)
}
