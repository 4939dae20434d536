//! Moves leaderships: to each group's preferred node, and away from a node that is unfit.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::members::is_caught_up;
use crate::group::Group;
use crate::host::Host;
use crate::types::NodeId;

const HANDOVER_POLL: Duration = Duration::from_millis(5);

pub async fn balance(host: &Host) {
    for group in &host.groups {
        if let Some(heir) = heir(host, group) {
            group.transfer_leadership(heir).await;
        }
    }
}

/// The node that this one should hand the group to, if any.
fn heir(host: &Host, group: &Group) -> Option<NodeId> {
    let term = group.leadership.own_term()?;
    let config = host.config();
    let can_lead = |index, fit_for| {
        let link = host.links.get(index)?;
        let able = link.fit_since.get()?.elapsed() >= fit_for
            && is_caught_up(host, group, link.peer)
            && group.is_voter(link.peer);
        able.then_some(link.peer)
    };
    let mut succession = config.succession(group.id);
    if !host.is_fit() || group.proposer.overflowed_in(term) {
        return succession.find_map(|index| can_lead(index, Duration::ZERO));
    }
    let settle = config.timing.settle;
    can_lead(succession.next()?, settle).filter(|_| group.leadership.since().elapsed() >= settle)
}

/// Returns once others lead this node's groups, or cannot. Until then its votes may be needed.
pub async fn hand_over(host: &Host) {
    host.leaving.set(true);
    host.upkeep_due.notify_one();
    host.groups.iter().for_each(|group| group.raft.runtime_config().elect(false));
    let led =
        Vec::from_iter(host.groups.iter().filter(|group| group.leadership.own_term().is_some()));
    let passed_on = |group: &&Group| group.leadership.leader().is_some_and(|id| id != host.me);
    let has_takers = || host.links.all().any(|link| link.fit_since.get().is_some());
    let waiting = async {
        while !led.iter().all(passed_on) && has_takers() {
            balance(host).await;
            sleep(HANDOVER_POLL).await;
        }
    };
    _ = timeout(2 * host.config().timing.election_max, waiting).await;
}
