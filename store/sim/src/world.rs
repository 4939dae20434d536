//! What the nodes, the clients and the faults of one run share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rand::rngs::SmallRng;
use truekeeper_raft::NodeIndex;
use truekeeper_raft::memory::MemoryNetwork;

use crate::clock::TrueTime;
use crate::datagrams::Datagrams;
use crate::history::{History, Moment};
use crate::sidecar::Sidecar;
use crate::{Reference, Scenario, Violation};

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
    pub datagrams: Datagrams,
    /// By node, if the reference is the cluster's own clock.
    pub sidecars: Vec<Rc<Sidecar>>,
    pub phase: Cell<Phase>,
    /// How many clients wait for replies.
    pub busy_clients: Cell<usize>,
    pub history: RefCell<History>,
    /// What was seen to go wrong while the run went on.
    pub violations: RefCell<Vec<Violation>>,
    serial: Cell<u64>,
}

impl World {
    pub fn new(scenario: Scenario, random: &mut SmallRng) -> Self {
        let (time, peer_network) = (TrueTime::start(), MemoryNetwork::default());
        let sidecars = (0..scenario.nodes).filter(|_| scenario.reference == Reference::Cluster);
        Self {
            sidecars: sidecars.map(|index| Sidecar::new(index, time, random).into()).collect(),
            datagrams: Datagrams::new(peer_network.clone()),
            scenario,
            time,
            peer_network,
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
        let intervals = self.sidecars.iter().filter_map(|sidecar| sidecar.interval().ok());
        let unix_nanos = match self.scenario.reference {
            Reference::Utc { .. } => self.time.unix_nanos(),
            Reference::Cluster => intervals.map(|it| it.earliest).max().unwrap_or_default(),
        };
        Moment { order: self.serial(), unix_millis: unix_nanos / 1_000_000 }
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

/// Where a node takes its sidecar's calls.
pub fn sidecar_address(node: NodeIndex) -> String {
    format!("sidecar-{node}")
}
