//! How a node comes to belong to a cluster.
//!
//! Node 0 founds one once every node has said that it is empty and has named the same charter. An
//! empty node that hears of a cluster joins it instead. It is a voter from the start only if its
//! identity is among the founders, which that of a wiped node is not.
//!
//! A node whose files are unusable waits until its peers can do without it, and then joins as an
//! empty node that has no say in a founding.

use std::collections::BTreeMap;
use std::iter;
use std::rc::Rc;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::{join_all, pending};
use futures::stream::FuturesUnordered;
use openraft::WatchSender;
use tokio::time::{Instant, sleep};

use crate::host::Host;
use crate::identity::{Cluster, Identity};
use crate::log::segments::Segments;
use crate::peers::{Hello, Purpose, Switchboard};
use crate::tasks::Tasks;
use crate::types::NodeId;
use crate::{Config, Disk, Error, Machine, Network, NodeIndex, Replication, aside, folder};

/// A node that knows its cluster, and has not started its groups.
pub struct Formed {
    pub(crate) me: NodeId,
    pub(crate) cluster: Cluster,
    pub(crate) segments: Segments,
    pub(crate) switchboard: Rc<Switchboard>,
    pub(crate) tasks: Rc<Tasks>,
}

impl Formed {
    /// With an empty data folder, this waits until a cluster is founded or found. After an
    /// error that [calls for a refill](Error::calls_for_refill), it waits for the peers' majority.
    pub async fn open(
        config: Config,
        network: impl Network,
        disk: impl Disk,
    ) -> Result<Self, Error> {
        config.check()?;
        let disk: Rc<dyn Disk> = Rc::new(disk);
        // Each start would fail here in the same way, so a refill is no cure.
        folder::tidy(&disk).await.map_err(|error| match error.calls_for_refill() {
            true => Error::Disk(error.to_string()),
            false => error,
        })?;
        match Self::find_place(config, network, disk.clone()).await {
            Err(error) => Err(aside::take_note(&*disk, error).await),
            formed => formed,
        }
    }

    async fn find_place(
        config: Config,
        network: impl Network,
        disk: Rc<dyn Disk>,
    ) -> Result<Self, Error> {
        let switchboard = Rc::new(Switchboard::new(config, Box::new(network)));
        let tasks = Rc::new(Tasks::default());
        tasks.spawn(switchboard.clone().listen(Rc::downgrade(&tasks)));
        if let Some(why) = aside::read_note(&*disk).await? {
            tracing::error!(
                "{why}; waiting until the other nodes can refill this one. If a majority is lost \
                 for good, see `truekeeper recover --help`"
            );
            until_dispensable(&switchboard).await;
            aside::move_files(&*disk).await?;
            tracing::warn!("set this node's files aside; it joins again as a new member");
            aside::make_room(&*disk).await?;
        }
        let mut identity = Identity::establish(&switchboard.config, &*disk).await?;
        let may_found = !aside::has_past(&*disk).await?;
        switchboard.announce(&identity, may_found);
        let cluster = match identity.cluster.clone() {
            Some(cluster) => cluster,
            None => {
                let cluster = find_cluster(&switchboard, identity.node, may_found).await;
                identity.join(cluster.clone(), &disk).await?;
                switchboard.announce(&identity, false);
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
        let disk = self.segments.disk.clone();
        match Host::start(self, groups, machine).await {
            Ok(host) => Ok(Replication::new(&host)),
            Err(error) => Err(aside::take_note(&*disk, error).await),
        }
    }
}

/// A peer must keep saying so for longer than it takes to notice the loss of another node.
async fn until_dispensable(switchboard: &Switchboard) {
    let Config { index, timing, .. } = &switchboard.config;
    let ask = |peer| async move {
        let mut needed = Instant::now();
        while needed.elapsed() < 2 * timing.election_max {
            sleep(timing.heartbeat).await;
            let answered = switchboard.call(peer, Purpose::Inquire).await.is_some();
            if !answered || !switchboard.heard.borrow_watched()[&peer].dispensable.contains(index) {
                needed = Instant::now();
            }
        }
    };
    if FuturesUnordered::from_iter(switchboard.config.others().map(ask)).next().await.is_none() {
        pending().await
    }
}

async fn find_cluster(switchboard: &Switchboard, me: NodeId, may_found: bool) -> Cluster {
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
            sleep(config.timing.heartbeat).await;
        }
    };
    tokio::select! {
        biased;
        cluster = switchboard.heard.until(|heard| decide(config, me, may_found, heard)) => cluster,
        _ = join_all(config.others().map(inquire)) => pending().await,
    }
}

fn decide(
    config: &Config,
    me: NodeId,
    may_found: bool,
    heard: &BTreeMap<NodeIndex, Hello>,
) -> Option<Cluster> {
    let clusters = heard.values().filter_map(|hello| hello.cluster.as_ref());
    if let Some(newest) = clusters.max_by_key(|cluster| cluster.replaces.len()) {
        return Some(newest.clone());
    }
    let agreeing =
        heard.values().filter(|hello| hello.may_found && hello.charter == config.charter);
    let founders = Vec::from_iter(iter::once(me).chain(agreeing.map(|hello| hello.from)));
    // Incarnations are random, so this is too.
    let id = founders.iter().fold(0, |id: u64, node| id.rotate_left(1) ^ node.incarnation);
    let founds = may_found && me.index == 0 && founders.len() == config.peers.len();
    founds.then(|| Cluster { id, charter: config.charter.clone(), founders, replaces: Vec::new() })
}
