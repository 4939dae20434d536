//! The machines together, and the states that they must reach once the faults stop (P8).

use std::rc::Rc;
use std::time::Duration;

use rand::rngs::SmallRng;
use tokio::time::{Instant, sleep};
use truekeeper_core::ShardReport;
use truekeeper_node::Node;

use crate::Violation;
use crate::datagrams::Weather;
use crate::host::Host;
use crate::violation::ensure;
use crate::world::World;

/// In simulated time.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL_PERIOD: Duration = Duration::from_millis(20);

pub struct Cluster {
    pub world: Rc<World>,
    pub hosts: Vec<Host>,
}

impl Cluster {
    pub fn new(world: Rc<World>, random: &mut SmallRng) -> Self {
        let hosts = (0..world.scenario.nodes).map(|index| Host::new(index, world.clone(), random));
        Self { hosts: hosts.collect(), world }
    }

    pub fn mend(&mut self) {
        self.world.peer_network.heal();
        self.world.client_network.heal();
        let longest_delay = self.world.scenario.latency;
        self.world.datagrams.weather.set(Weather { longest_delay, mishap: 0.0 });
        self.hosts.iter_mut().for_each(Host::mend);
    }

    pub async fn start_all(&mut self) {
        for host in &mut self.hosts {
            host.start().await;
        }
    }

    pub async fn until(&self, goal: &str, holds: impl Fn(&Self) -> bool) -> Result<(), Violation> {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            if let Some(violation) = self.world.violations.borrow_mut().pop() {
                return Err(violation);
            }
            let late = Instant::now() > deadline;
            ensure!(!late, Progress, "waited {PATIENCE:?} until {goal}{}", self.describe());
            sleep(POLL_PERIOD).await;
        }
        Ok(())
    }

    /// All clocks run, all nodes are caught-up voters, and each shard is led by its preferred node.
    pub fn is_settled(&self) -> bool {
        !self.hosts.iter().any(Host::is_paused)
            && self.world.sidecars.iter().all(|sidecar| sidecar.is_settled())
            && self.all_up(|node| {
                node.replication().status().iter().all(|status| {
                    status.leader == Some(status.group % self.world.scenario.nodes)
                        && status.replicas.iter().all(|replica| replica.voter && replica.caught_up)
                })
            })
    }

    /// No client waits, and the nodes that are up hold equal shards with no open transaction.
    pub fn is_idle(&self) -> bool {
        let state = |shard: ShardReport| (shard.last, shard.totals, shard.sessions);
        let states = |node: &Node| Vec::from_iter(node.core().shards().map(state));
        let first = self.hosts.iter().find_map(Host::node).map(states);
        let is_done = |shard: ShardReport| {
            shard.leader.is_some() && shard.prepared == 0 && shard.decided == 0
        };
        self.world.busy_clients.get() == 0
            && self.all_up(|node| node.core().shards().all(is_done) && first == Some(states(node)))
    }

    pub fn has_no_sessions(&self) -> bool {
        self.all_up(|node| node.core().shards().all(|shard| shard.sessions == 0))
    }

    pub fn has_shifted_its_time(&self) -> bool {
        !self.all_up(|node| node.core().time_offset().is_zero())
    }

    fn all_up(&self, holds: impl Fn(&Node) -> bool) -> bool {
        self.hosts.iter().filter(|host| host.is_up()).all(|host| host.node().is_some_and(&holds))
    }

    fn describe(&self) -> String {
        let mut text = format!("; {} clients wait", self.world.busy_clients.get());
        for (index, node) in self.hosts.iter().filter_map(|host| Some((host.index, host.node()?))) {
            for (shard, status) in node.core().shards().zip(node.replication().status()) {
                text += &format!("\n  node {index}: {shard:?} {status:?}");
            }
        }
        text
    }
}
