//! How a node comes to belong to a cluster.
//!
//! Node 0 founds one once every node has said that it is empty and has named the same charter. An
//! empty node that hears of a cluster joins it instead. It is a voter from the start only if its
//! identity is among the founders, which that of a wiped node is not.

use std::collections::BTreeMap;
use std::iter;
use std::rc::Rc;

use bytes::Bytes;
use futures::future::join_all;
use openraft::WatchSender;

use crate::host::Host;
use crate::identity::{Cluster, Identity};
use crate::log::segments::Segments;
use crate::peers::{Hello, Purpose, Switchboard};
use crate::tasks::Tasks;
use crate::types::NodeId;
use crate::{Config, Disk, Error, Machine, Network, NodeIndex, Replication};

/// A node that knows its cluster, and has not started its groups.
pub struct Formed {
    pub(crate) me: NodeId,
    pub(crate) cluster: Cluster,
    pub(crate) segments: Segments,
    pub(crate) switchboard: Rc<Switchboard>,
    pub(crate) tasks: Rc<Tasks>,
}

impl Formed {
    /// With an empty data folder, this waits until a cluster is founded or found.
    pub async fn open(
        config: Config,
        network: impl Network,
        disk: impl Disk,
    ) -> Result<Self, Error> {
        config.check()?;
        let disk: Rc<dyn Disk> = Rc::new(disk);
        let mut identity = Identity::establish(&config, &*disk).await?;
        let switchboard = Rc::new(Switchboard::new(config, Box::new(network), &identity));
        let tasks = Rc::new(Tasks::default());
        tasks.spawn(switchboard.clone().listen(Rc::downgrade(&tasks)));
        let cluster = match identity.cluster.clone() {
            Some(cluster) => cluster,
            None => {
                let cluster = find_cluster(&switchboard, identity.node).await;
                identity.join(cluster.clone(), &disk).await?;
                switchboard.announce(cluster.clone());
                let founder = cluster.founders.contains(&identity.node);
                tracing::info!(id = format!("{:016x}", cluster.id), founder, "joined the cluster");
                cluster
            }
        };
        Ok(Self {
            me: identity.node,
            cluster,
            segments: identity.segments(&disk),
            switchboard,
            tasks,
        })
    }

    /// The charter that the cluster was founded with.
    pub fn charter(&self) -> &Bytes {
        &self.cluster.charter
    }

    pub fn cluster_id(&self) -> u64 {
        self.cluster.id
    }

    /// Recovers each group from its snapshot and the log, and starts it. `groups` must be the same
    /// on all nodes and at each start, so take it from the charter.
    pub async fn start(self, groups: u16, machine: Rc<dyn Machine>) -> Result<Replication, Error> {
        Ok(Replication::new(&Host::start(self, groups, machine).await?))
    }
}

async fn find_cluster(switchboard: &Switchboard, me: NodeId) -> Cluster {
    let config = &switchboard.config;
    tracing::info!("the data folder is empty; asking the other nodes for their cluster");
    let inquire = |peer| async move {
        let mut warned = false;
        loop {
            switchboard.call(peer, Purpose::Inquire).await;
            let differs =
                switchboard.heard.borrow_watched().get(&peer).is_some_and(|hello| {
                    hello.cluster.is_none() && hello.charter != config.charter
                });
            if differs && !warned {
                tracing::error!(peer, "cannot form a cluster: a peer has other founding settings");
            }
            warned = differs;
            tokio::time::sleep(config.timing.heartbeat).await;
        }
    };
    tokio::select! {
        biased;
        cluster = switchboard.heard.until(|heard| decide(config, me, heard)) => cluster,
        _ = join_all(config.others().map(inquire)) => unreachable!("a lone node decides at once"),
    }
}

fn decide(config: &Config, me: NodeId, heard: &BTreeMap<NodeIndex, Hello>) -> Option<Cluster> {
    if let Some(cluster) = heard.values().find_map(|hello| hello.cluster.clone()) {
        return Some(cluster);
    }
    let agreeing = heard.values().filter(|hello| hello.charter == config.charter);
    let founders = Vec::from_iter(iter::once(me).chain(agreeing.map(|hello| hello.from)));
    // Incarnations are random, so this is too.
    let id = founders.iter().fold(0, |id: u64, node| id.rotate_left(1) ^ node.incarnation);
    let founds = me.index == 0 && founders.len() == config.peers.len();
    founds.then(|| Cluster { id, charter: config.charter.clone(), founders })
}
