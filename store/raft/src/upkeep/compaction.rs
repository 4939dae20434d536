//! Decides when to take snapshots and how much of the log to keep.
//!
//! A busy group takes snapshots to bound its replay. Entries are purged by their age in the shared
//! log instead, so a follower that was briefly away needs no snapshot. A quiet group with entries
//! in an old segment takes a snapshot too, or it would keep that segment forever.

use openraft::LogIdOptionExt;

use crate::host::Host;

/// Each one makes the machine keep an old version of its group.
const MAX_BUILDS_AT_ONCE: usize = 4;

pub async fn compact(host: &Host) {
    let threshold = host.config().retention.snapshot_after_bytes;
    let snapshot_bytes: u64 = host.groups.iter().map(|group| group.state.snapshot_extent().1).sum();
    let horizon = host.log.horizon(threshold.saturating_mul(2).saturating_add(snapshot_bytes));
    let mut builds = host.groups.iter().filter(|group| group.state.is_building()).count();
    for group in &host.groups {
        let (covered, size) = group.state.snapshot_extent();
        let (expired, growth) = {
            let log = host.log.group(group.id);
            (log.last_before(horizon), log.bytes_from(covered.next_index()))
        };
        if let Some(index) = expired.min(covered.index()) {
            _ = group.raft.trigger().purge_log(index).await;
        }
        let due = growth >= threshold.max(size) || expired > covered.index();
        let possible = group.state.applied() > covered && !group.state.is_building();
        if due && possible && builds < MAX_BUILDS_AT_ONCE {
            builds += 1;
            _ = group.raft.trigger().snapshot().await;
        }
    }
}
