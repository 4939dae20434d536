//! The sidecars' UDP. It loses, delays, reorders and repeats, and shares the peers' partitions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;
use tokio::time::sleep;
use truekeeper_raft::NodeIndex;
use truekeeper_raft::memory::MemoryNetwork;
use truekeeper_sidecar::clock::Packet;

use crate::scenario::up_to;
use crate::world::address;

#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    pub longest_delay: Duration,
    /// The chance that a packet is lost, and also that it comes twice.
    pub mishap: f64,
}

pub struct Datagrams {
    pub weather: Cell<Weather>,
    routes: MemoryNetwork,
    inboxes: RefCell<BTreeMap<NodeIndex, UnboundedSender<Packet>>>,
}

impl Datagrams {
    pub fn new(routes: MemoryNetwork) -> Self {
        Self { weather: Cell::default(), routes, inboxes: RefCell::default() }
    }

    pub fn bind(&self, index: NodeIndex) -> UnboundedReceiver<Packet> {
        let (inbox, packets) = unbounded_channel();
        self.inboxes.borrow_mut().insert(index, inbox);
        packets
    }

    pub fn send(&self, packet: Packet, random: &mut SmallRng) {
        let (from, to) = (packet.from.into(), packet.to.into());
        let Some(inbox) = self.inboxes.borrow().get(&to).cloned() else { return };
        if self.routes.is_blocked(&address(from), &address(to)) {
            return;
        }
        let Weather { longest_delay, mishap } = self.weather.get();
        let copies = u8::from(!random.random_bool(mishap)) + u8::from(random.random_bool(mishap));
        for _ in 0..copies {
            let (inbox, delay) = (inbox.clone(), up_to(random, longest_delay));
            spawn_local(async move {
                sleep(delay).await;
                _ = inbox.send(packet);
            });
        }
    }
}
