//! Replaces a leader whose process has died, without waiting for an election timeout.
//!
//! A busy node is slow but keeps its connections, so a link that breaks and cannot be made again
//! is a much surer sign than silence. Each follower that sees it stops honouring the leader's
//! lease, and they campaign in turn. A pre-vote succeeds only if a majority has seen it.

use std::rc::Rc;
use std::time::Duration;

use openraft::raft::TransferLeaderRequest;
use tokio::time::{Instant, sleep, timeout};

use crate::NodeIndex;
use crate::group::Group;
use crate::host::Host;

/// Time for a redial, which mends a link to a peer that is alive.
const GRACE: Duration = Duration::from_millis(30);
/// Time for the other followers to give up the lease too.
const FIRST_TURN_AFTER: Duration = Duration::from_millis(15);
const TURN: Duration = Duration::from_millis(40);

pub async fn watch_peer(host: Rc<Host>, peer: NodeIndex) {
    loop {
        host.links.until_linked(peer, true).await;
        host.upkeep_due.notify_one();
        claim_leaderless(&host).await;
        host.links.until_linked(peer, false).await;
        if timeout(GRACE, host.links.until_linked(peer, true)).await.is_err() {
            tokio::select! {
                biased;
                () = host.links.until_linked(peer, true) => {}
                () = replace_leader(&host, peer) => {}
            }
        }
    }
}

/// Spares a new cluster its first election timeout.
async fn claim_leaderless(host: &Host) {
    for group in &host.groups {
        let preferred = host.config().succession(group.id).next() == Some(host.me.index);
        if preferred && group.leadership.term() == 0 {
            _ = group.raft.trigger().elect(true).await;
        }
    }
}

async fn replace_leader(host: &Host, dead: NodeIndex) {
    let (config, began) = (host.config(), Instant::now());
    let orphans = || {
        let led_by_dead =
            |group: &&Group| group.leadership.leader().is_some_and(|id| id.index == dead);
        host.groups.iter().filter(led_by_dead)
    };
    for group in orphans() {
        end_lease(group, dead).await;
    }
    sleep(FIRST_TURN_AFTER).await;
    for turn in (0..usize::from(config.nodes() - 1)).cycle() {
        if orphans().next().is_none() || began.elapsed() > config.timing.election_max {
            return;
        }
        for group in orphans().filter(|_| !host.leaving.get()) {
            let mut survivors = config.succession(group.id).filter(|&node| node != dead);
            if survivors.nth(turn) == Some(host.me.index) {
                _ = group.raft.trigger().elect(true).await;
            }
        }
        sleep(TURN).await;
    }
}

/// openraft ends a lease on word of a handover, and does no more if that names another node.
/// Nothing here reads under a lease, so ending one early is safe.
async fn end_lease(group: &Group, dead: NodeIndex) {
    let vote = group.inspect(|metrics| metrics.vote);
    let leader = vote.leader_id.voted_for;
    if leader.index == dead {
        _ = group.raft.handle_transfer_leader(TransferLeaderRequest::new(vote, leader, None)).await;
    }
}
