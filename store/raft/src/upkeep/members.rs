//! A leader's watch over its group's members, and the way back in for a node that lost its data.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use openraft::{ChangeMembers, Instant};

use crate::ReplicaStatus;
use crate::group::Group;
use crate::host::Host;
use crate::peers::Report;
use crate::types::NodeId;

/// `None` if the leader has not heard from a majority for a while.
pub fn report(host: &Host, group: &Group, term: u64) -> Option<Report> {
    let acked = group.inspect(|metrics| metrics.last_quorum_acked);
    let patience = host.config().timing.election_max;
    let is_alone = group.raft.voter_ids().all(|voter| voter == host.me);
    let has_majority = is_alone || acked.is_some_and(|at| at.elapsed() <= patience);
    let replica = |index| {
        let known = if index == host.me.index {
            Some(host.me)
        } else {
            host.links.get(index).map(|link| link.peer)
        };
        ReplicaStatus {
            index,
            voter: known.is_none_or(|id| group.is_voter(id)),
            caught_up: known.is_some_and(|id| is_caught_up(host, group, id)),
        }
    };
    let replicas = (0..host.config().nodes()).map(replica).collect();
    has_majority.then_some(Report { group: group.id, term, replicas })
}

pub fn is_caught_up(host: &Host, group: &Group, member: NodeId) -> bool {
    let matched = group.inspect(|metrics| *metrics.replication.as_ref()?.get(&member)?);
    let in_reach = member == host.me || host.links.responsive(member).is_some();
    in_reach && matched.is_some() && matched >= group.committed_before.get()
}

/// Starts the next step toward one voter for each node's present data folder.
pub fn repair(host: &Rc<Host>, group: &Group) {
    if !group.changing_members.get()
        && let Some(change) = next_change(host, group)
    {
        group.changing_members.set(true);
        host.spawn_for(group.id, async |group| {
            let step = change.to_string();
            match group.raft.change_membership(change, false).await {
                Ok(_) => tracing::info!(group = group.id, step, "changed the members"),
                Err(cause) => tracing::debug!(group = group.id, step, %cause, "will try again"),
            }
            group.changing_members.set(false);
        });
    }
}

fn next_change(host: &Host, group: &Group) -> Option<ChangeMembers<NodeId, ()>> {
    let stored = group.inspect(|metrics| metrics.membership_config.clone());
    let members = stored.membership();
    let (voters, earlier_voters) = members.get_joint_config().split_last()?;
    if !earlier_voters.is_empty() {
        // An earlier leader stopped halfway.
        return Some(ChangeMembers::ReplaceAllVoters(voters.clone()));
    }
    host.links.all().map(|link| link.peer).find_map(|peer| {
        let replaced = |member: &NodeId| member.index == peer.index && *member != peer;
        let stale_learners = BTreeSet::from_iter(members.non_write_voter_ids().filter(replaced));
        if !stale_learners.is_empty() {
            Some(ChangeMembers::RemoveNodes(stale_learners))
        } else if members.get_node(&peer).is_none() {
            Some(ChangeMembers::AddNodes(BTreeMap::from([(peer, ())])))
        } else if !voters.contains(&peer) && is_caught_up(host, group, peer) {
            let kept = voters.iter().copied().filter(|voter| !replaced(voter));
            Some(ChangeMembers::ReplaceAllVoters(kept.chain([peer]).collect()))
        } else {
            None
        }
    })
}
