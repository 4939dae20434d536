//! What a node knows of each group.

use minicbor::{Decode, Encode};

use crate::group::Group;
use crate::host::Host;
use crate::{GroupId, NodeIndex};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupStatus {
    pub group: GroupId,
    /// `None` also when the last known leader is out of reach, or has lost its majority.
    pub leader: Option<NodeIndex>,
    pub term: u64,
    /// The index of the last entry that this node applied.
    pub applied: u64,
    /// One for each node, as the leader last saw them.
    pub replicas: Vec<ReplicaStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ReplicaStatus {
    #[n(0)]
    pub index: NodeIndex,
    /// False while a node that lost its data is being refilled.
    #[n(1)]
    pub voter: bool,
    /// Connected to the leader, and holding all that was committed a moment ago.
    #[n(2)]
    pub caught_up: bool,
}

/// Whether every group has a leader, and a majority of the nodes as caught-up voters.
pub fn has_majority(host: &Host) -> bool {
    let nodes = usize::from(host.config().nodes());
    host.groups.iter().all(|group| 2 * sound_voters(host, group).len() > nodes)
}

/// The nodes that every group can do without.
pub fn dispensable(host: &Host) -> Vec<NodeIndex> {
    let mut nodes = Vec::from_iter(0..host.config().nodes());
    for group in &host.groups {
        let sound = sound_voters(host, group);
        let members = group.inspect(|metrics| metrics.membership_config.clone());
        for voters in members.membership().get_joint_config() {
            nodes.retain(|&node| {
                let others = voters.iter().filter(|voter| voter.index != node);
                2 * others.filter(|voter| sound.contains(&voter.index)).count() > voters.len()
            });
        }
    }
    nodes
}

fn sound_voters(host: &Host, group: &Group) -> Vec<NodeIndex> {
    let replicas = GroupStatus::of(host, group).replicas.into_iter();
    replicas.filter(|replica| replica.voter && replica.caught_up).map(|it| it.index).collect()
}

impl GroupStatus {
    pub(crate) fn of(host: &Host, group: &Group) -> Self {
        let term = group.leadership.term();
        let report = group.report.borrow().clone().filter(|report| report.term == term);
        let in_reach = |leader| leader == host.me || host.links.responsive(leader).is_some();
        // A new leader has just heard from a majority, though it may not have reported yet.
        let new = group.leadership.since().elapsed() < host.config().timing.election_min;
        let leader =
            group.leadership.leader().filter(|&id| (new || report.is_some()) && in_reach(id));
        let unknown = |index| ReplicaStatus { index, voter: true, caught_up: false };
        Self {
            group: group.id,
            leader: leader.map(|leader| leader.index),
            term,
            applied: group.state.applied().map_or(0, |last| last.index),
            replicas: match report.filter(|_| leader.is_some()) {
                Some(report) => report.replicas,
                None => (0..host.config().nodes()).map(unknown).collect(),
            },
        }
    }
}
