//! Who leads a group, as this node's vote says and as its machine has been told.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use crate::types::{NodeId, Vote};
use crate::{GroupId, Machine};

/// One long stall of the disk must not keep a node out of elections for minutes.
const LONGEST_QUIET: Duration = Duration::from_secs(10);

pub struct Leadership {
    group: GroupId,
    me: NodeId,
    machine: Rc<dyn Machine>,
    leader: Cell<Option<NodeId>>,
    term: Cell<u64>,
    since: Cell<Instant>,
    transferring: Cell<bool>,
    quiet_until: Cell<Instant>,
}

impl Leadership {
    pub fn new(group: GroupId, me: NodeId, machine: Rc<dyn Machine>) -> Self {
        let (leader, term, transferring) = Default::default();
        let since = Cell::new(Instant::now());
        Self { group, me, machine, leader, term, transferring, quiet_until: since.clone(), since }
    }

    /// Takes up a vote from before a restart. A leader does not resume its term.
    pub fn recall(&self, vote: Vote) {
        let committed = vote.committed && vote.leader_id.voted_for != self.me;
        self.observe(Vote { committed, ..vote });
    }

    pub fn observe(&self, vote: Vote) {
        let (leader, term) =
            (vote.committed.then_some(vote.leader_id.voted_for), vote.leader_id.term);
        if (self.leader.replace(leader), self.term.replace(term)) == (leader, term) {
            return;
        }
        self.since.set(Instant::now());
        self.transferring.set(false);
        if leader == Some(self.me) {
            tracing::info!(group = self.group, term, "this node leads");
        }
        self.machine.leader_changed(self.group, leader.map(|leader| leader.index), term);
    }

    pub fn leader(&self) -> Option<NodeId> {
        self.leader.get()
    }

    pub fn term(&self) -> u64 {
        self.term.get()
    }

    /// The term, if this node leads it.
    pub fn own_term(&self) -> Option<u64> {
        (self.leader() == Some(self.me)).then(|| self.term())
    }

    /// True once a term: a handover ends the term, whether or not its heir takes over.
    pub fn begin_transfer(&self) -> bool {
        !self.transferring.replace(true)
    }

    /// An election takes four syncs in a row. On slow disks it outlasts the election timeout, and
    /// if the next began regardless, none would ever end.
    pub fn vote_saved(&self, took: Duration) {
        self.quiet_until.set(Instant::now() + LONGEST_QUIET.min(4 * took));
    }

    pub fn may_campaign(&self) -> bool {
        Instant::now() >= self.quiet_until.get()
    }

    /// When the leader or the term last changed.
    pub fn since(&self) -> Instant {
        self.since.get()
    }
}
