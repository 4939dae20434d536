//! P7: a read at a timestamp shows the plain tree as it was then, whichever node is asked and when.

use std::collections::BTreeMap;

use truekeeper_wire::ErrorCode;
use truekeeper_wire::native::{Answer, Call, Depth, Version, When};

use super::replay::forget_times;
use crate::history::{History, Lookup};
use crate::tree::{is_within, split};
use crate::violation::ensure;
use crate::{Promise, Violation};

/// `versions` are the plain tree's, by zxid and then path.
pub fn check(history: &History, versions: &[Version]) -> Result<(), Violation> {
    let tidy = |mut versions: Vec<Version>| {
        let stats = versions.iter_mut().filter_map(|version| version.stat.as_mut());
        stats.filter(|_| history.time_shifted).for_each(forget_times);
        versions
    };
    for lookup @ Lookup { call, zxid, answer, .. } in &history.lookups {
        let named = match call {
            Call::Read { at: Some(When::Zxid(named)), .. }
            | Call::Changes { after: Some(When::Zxid(named)), .. } => Some(*named),
            _ => None,
        };
        let heard = match answer {
            Ok(Answer::Versions(heard)) => Ok(tidy(heard.clone())),
            Ok(Answer::TooOld(oldest)) => {
                ensure!(named.unwrap_or(*zxid) < *oldest, Reads, "{lookup:?} is not too old");
                continue;
            }
            // Only a wrong clock leads to that, and the check of freshness reports it.
            Ok(Answer::InTheFuture) => continue,
            Ok(Answer::TooLarge(_)) => return Err(Promise::Reads.broken(format!("{lookup:?}"))),
            Err(error) => Err(*error),
        };
        let known = &versions[..versions.partition_point(|version| version.zxid <= *zxid)];
        let due = match call {
            Call::Read { path, depth, .. } => {
                ensure!(named.is_none_or(|it| it == *zxid), Reads, "{lookup:?} has another zxid");
                read(known, path, *depth)
            }
            Call::Changes { path, recursive, .. } => {
                let depth = if *recursive { Depth::Subtree } else { Depth::Znode };
                let is_due = |it: &&Version| Some(it.zxid) > named && reaches(path, depth, it);
                Ok(known.iter().filter(is_due).cloned().collect())
            }
            _ => unreachable!("the historian makes no call like {call:?}"),
        };
        let due = due.map(tidy);
        ensure!(heard == due, Reads, "{call:?} at {zxid}\n    gave {heard:?}\n    not  {due:?}");
    }
    Ok(())
}

fn read(known: &[Version], top: &str, depth: Depth) -> Result<Vec<Version>, ErrorCode> {
    let mut newest = BTreeMap::new();
    newest.extend(known.iter().filter(|it| reaches(top, depth, it)).map(|it| (&it.path, it)));
    let present = Vec::from_iter(newest.into_values().filter(|it| it.stat.is_some()).cloned());
    if present.is_empty() { Err(ErrorCode::NoNode) } else { Ok(present) }
}

fn reaches(top: &str, depth: Depth, Version { path, .. }: &Version) -> bool {
    match depth {
        Depth::Znode => path == top,
        Depth::Children => path == top || split(path).0 == top,
        Depth::Subtree => is_within(path, top),
    }
}
