//! One Raft group on one node.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use openraft::SnapshotPolicy;
use openraft::async_runtime::WatchReceiver;
use openraft::metrics::RaftMetrics;
use tokio::sync::Mutex;

use crate::leadership::Leadership;
use crate::log::{Change, GroupLog};
use crate::peers::{Clients, Links, Report};
use crate::proposer::Proposer;
use crate::state_machine::{StateMachine, Storage};
use crate::types::{Entry, LogId, Membership, NodeId, Payload, Raft, Types, log_id};
use crate::{Config, Error, GroupId};

pub struct Group {
    pub id: GroupId,
    pub raft: Raft,
    pub leadership: Rc<Leadership>,
    pub proposer: Proposer,
    pub state: StateMachine,
    /// The latest from the leader, which may be this node.
    pub report: RefCell<Option<Report>>,
    /// The commit index one heartbeat ago. A replica that has it is caught up.
    pub committed_before: Cell<Option<LogId>>,
    pub changing_members: Cell<bool>,
    /// Held while a snapshot is fetched and installed.
    pub receiving: Mutex<()>,
}

/// What it takes to recover any group of a node.
pub struct Groundwork<'a> {
    pub config: &'a Config,
    pub me: NodeId,
    pub founders: &'a [NodeId],
    pub storage: Storage,
    pub links: Rc<Links>,
    pub files: Vec<String>,
}

impl Group {
    /// The group stays still until `raft.run()`.
    pub async fn recover(id: GroupId, ground: &Groundwork<'_>) -> Result<Self, Error> {
        let Storage { log, machine, failure, .. } = &ground.storage;
        if log.group(id).last().is_none() {
            // Every node begins with this same entry, so none has to go first.
            let voters = BTreeSet::from_iter(ground.founders.iter().copied());
            let payload = Payload::Membership(Membership::new_with_defaults(vec![voters], []));
            log.change(id, Change::Append(Entry { log_id: log_id(0, 0), payload }));
        }
        let state = StateMachine::recover(id, ground.storage.clone(), &ground.files).await?;
        let leadership = Rc::new(Leadership::new(id, ground.me, machine.clone()));
        let building = Raft::build(
            ground.me,
            Arc::new(raft_config(ground.config, id)),
            Clients::new(id, ground.links.clone(), leadership.clone()),
            GroupLog { group: id, log: log.clone(), leadership: leadership.clone() },
            state.clone(),
        );
        let stopped = |cause| failure.first_or(Error::Raft { group: id, cause });
        let raft = building.await.map_err(|cause| stopped(cause.to_string()))?;
        let vote = log.group(id).summary.vote;
        vote.into_iter().for_each(|vote| leadership.recall(vote));
        Ok(Self {
            id,
            raft,
            leadership,
            state,
            proposer: Proposer::default(),
            report: RefCell::default(),
            committed_before: Cell::default(),
            changing_members: Cell::default(),
            receiving: Mutex::default(),
        })
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        look(&self.raft.metrics().borrow_watched())
    }

    pub fn is_voter(&self, node: NodeId) -> bool {
        self.raft.voter_ids().any(|voter| voter == node)
    }

    /// Does nothing unless this node leads, and the peer is a voter.
    pub async fn transfer_leadership(&self, to: NodeId) {
        if self.is_voter(to) && self.leadership.begin_transfer() {
            tracing::info!(group = self.id, to = to.index, "handing over leadership");
            _ = self.raft.trigger().transfer_leader(to).await;
        }
    }
}

fn raft_config(config: &Config, group: GroupId) -> openraft::Config {
    let millis = |duration: Duration| duration.as_millis() as u64;
    let timing = &config.timing;
    let rank = config.succession(group).take_while(|&node| node != config.index).count();
    let step = (timing.election_max - timing.election_min) / u32::from(config.nodes().max(2) - 1);
    let election = millis(timing.election_min + step * rank as u32);
    openraft::Config {
        heartbeat_interval: millis(timing.heartbeat),
        heartbeat_min_interval: Some(millis(timing.heartbeat / 2)),
        // A range of one value leaves openraft nothing to draw at random.
        election_timeout_min: election,
        election_timeout_max: election + 1,
        enable_pre_vote: Some(true),
        // Upkeep sends the heartbeats of all groups at once, so that they share a write.
        enable_tick: false,
        // It also decides on snapshots and purges, by bytes.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        // A transfer ends when it stalls, however long it is.
        install_snapshot_timeout: millis(Duration::from_hours(24)),
        // Or a follower that was put back to an older copy would make its leader panic.
        allow_log_reversion: Some(true),
        max_payload_entries: 4096,
        ..Default::default()
    }
}
