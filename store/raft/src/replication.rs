//! The handle to a running node.

use std::rc::{Rc, Weak};

use bytes::Bytes;
use openraft::ReadPolicy;

use crate::host::Host;
use crate::peers::Frame;
use crate::tasks::Failure;
use crate::{Error, GroupId, GroupStatus, MAX_PAYLOAD_BYTES, NodeIndex, upkeep};

/// The node runs until [`shut_down`](Self::shut_down), a failure, or the end of its `LocalSet`.
/// After that, calls have no effect.
///
/// A group that does not exist, or a payload over [`MAX_PAYLOAD_BYTES`], makes a call panic.
#[derive(Clone)]
pub struct Replication {
    /// Weak, so that the machine can hold a handle without keeping itself alive.
    host: Weak<Host>,
    groups: GroupId,
    failure: Failure,
}

impl Replication {
    pub(crate) fn new(host: &Rc<Host>) -> Self {
        let (groups, failure) = (host.groups.len() as GroupId, host.ended.clone());
        Self { host: Rc::downgrade(host), groups, failure }
    }

    /// Of the payloads proposed in one term, those that commit are a prefix. The term is the one
    /// last passed to `leader_changed`. A node that does not lead it drops the payload.
    pub fn propose(&self, group: GroupId, payload: Bytes) {
        assert!(payload.len() <= MAX_PAYLOAD_BYTES, "a proposal is too large");
        if let Some(host) = self.host.upgrade()
            && let Some(term) = host.group(group).leadership.own_term()
        {
            host.group(group).proposer.push(term, payload);
        }
    }

    /// Messages to one node arrive in order. A message is lost only with its connection, or if
    /// there is none. A node may send to itself.
    pub fn send(&self, to: NodeIndex, payload: Bytes) {
        assert!(payload.len() <= MAX_PAYLOAD_BYTES, "a message is too large");
        let Some(host) = self.host.upgrade() else { return };
        if to == host.me.index {
            _ = host.loopback.send(payload);
        } else if let Some(link) = host.links.get(to) {
            link.send(&Frame::Message(payload));
        }
    }

    /// Returns this node's term once a majority has confirmed, after this call began, that it
    /// leads. By then it has applied all that was committed before the call.
    pub async fn confirm_leadership(&self, group: GroupId) -> Option<u64> {
        let raft = self.host.upgrade()?.group(group).raft.clone();
        let confirmed = raft.ensure_linearizable(ReadPolicy::ReadIndex).await.ok()?;
        Some(confirmed.committed_leader_id().term)
    }

    /// Does nothing unless this node leads and `to` is a voter within reach. Once settled, the
    /// group goes back to its preferred node.
    pub fn transfer_leadership(&self, group: GroupId, to: NodeIndex) {
        if let Some(host) = self.host.upgrade()
            && host.group(group).leadership.own_term().is_some()
            && let Some(link) = host.links.get(to)
        {
            host.spawn_for(group, async move |group| group.transfer_leadership(link.peer).await);
        }
    }

    /// A node starts out eligible. One that is not hands its groups to nodes that are, and leads
    /// only while there are none.
    pub fn set_eligible(&self, eligible: bool) {
        if let Some(host) = self.host.upgrade()
            && host.eligible.replace(eligible) != eligible
        {
            host.upkeep_due.notify_one();
        }
    }

    /// Hands over this node's leaderships, as far as peers can take them, and stops.
    pub async fn shut_down(&self) {
        if let Some(host) = self.host.upgrade() {
            upkeep::hand_over(&host).await;
            host.stop().await;
        }
    }

    /// Whether this node has a connection to `peer`.
    pub fn is_connected(&self, peer: NodeIndex) -> bool {
        self.host.upgrade().is_some_and(|host| host.links.get(peer).is_some())
    }

    /// Whether this node's disk is stuck, while a majority of the nodes can go on without it.
    pub fn is_left_behind(&self) -> bool {
        self.host.upgrade().is_some_and(|host| host.is_left_behind())
    }

    /// One for each group.
    pub fn status(&self) -> Vec<GroupStatus> {
        let host = self.host.upgrade();
        let status = |group| match &host {
            Some(host) => GroupStatus::of(host, host.group(group)),
            None => GroupStatus { group, leader: None, term: 0, applied: 0, replicas: Vec::new() },
        };
        (0..self.groups).map(status).collect()
    }

    /// Waits for an error that stops the node, such as a failed `fdatasync` or a damaged file.
    pub async fn failed(&self) -> Error {
        self.failure.raised().await
    }
}
