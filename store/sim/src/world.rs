//! What the nodes, the clients and the faults of one run share.

use std::cell::{Cell, RefCell};

use truekeeper_raft::NodeIndex;
use truekeeper_raft::memory::MemoryNetwork;

use crate::clock::TrueTime;
use crate::history::{History, Moment};
use crate::{Scenario, Violation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The cluster is whole and has settled, so no connection made since then may break.
    Calm {
        since: Moment,
    },
    Storm,
    /// Clients keep their sessions alive and start nothing.
    Hush,
    /// Clients leave, and let their sessions expire.
    Over,
}

pub struct World {
    pub scenario: Scenario,
    pub time: TrueTime,
    pub peer_network: MemoryNetwork,
    pub client_network: MemoryNetwork,
    pub phase: Cell<Phase>,
    /// How many clients wait for replies.
    pub busy_clients: Cell<usize>,
    pub history: RefCell<History>,
    /// What was seen to go wrong while the run went on.
    pub violations: RefCell<Vec<Violation>>,
    serial: Cell<u64>,
}

impl World {
    pub fn new(scenario: Scenario) -> Self {
        Self {
            scenario,
            time: TrueTime::start(),
            peer_network: MemoryNetwork::default(),
            client_network: MemoryNetwork::default(),
            phase: Phase::Hush.into(),
            busy_clients: Cell::default(),
            history: RefCell::default(),
            violations: RefCell::default(),
            serial: Cell::default(),
        }
    }

    /// A number above all that were given before.
    pub fn serial(&self) -> u64 {
        self.serial.update(|serial| serial + 1);
        self.serial.get()
    }

    pub fn now(&self) -> Moment {
        Moment { order: self.serial(), unix_millis: self.time.unix_nanos() / 1_000_000 }
    }

    pub fn enter(&self, phase: Phase) {
        tracing::info!(?phase);
        self.phase.set(phase);
    }

    pub fn report(&self, violation: Violation) {
        tracing::error!(%violation);
        self.violations.borrow_mut().push(violation);
    }
}

/// A node's name on either network.
pub fn address(node: NodeIndex) -> String {
    format!("node-{node}")
}
