//! The file that says whose data folder this is, and which cluster it belongs to.

use std::rc::Rc;

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::codec::{Wire, wire_struct};
use crate::format::{IDENTITY, STAMP_BYTES, UNFINISHED};
use crate::log::segments::{self, Segments};
use crate::types::NodeId;
use crate::{Config, Disk, Error, snapshot};

const FILE: &str = "identity";

/// What is fixed when a cluster is founded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    pub id: u64,
    pub charter: Bytes,
    /// The first voters of every group.
    pub founders: Vec<NodeId>,
}

pub struct Identity {
    pub node: NodeId,
    pub nodes: u16,
    pub segment_bytes: u64,
    /// Once this is set, the log exists.
    pub cluster: Option<Cluster>,
}

wire_struct!(Cluster { id, charter, founders });
wire_struct!(Identity { node, nodes, segment_bytes, cluster });

impl Identity {
    /// Reads the identity, or draws and stores a new one if the folder is empty.
    pub async fn establish(config: &Config, disk: &dyn Disk) -> Result<Self, Error> {
        let names = disk.list().await?;
        for name in &names {
            if name.strip_suffix(UNFINISHED).is_some_and(|name| name == FILE || is_data(name)) {
                disk.remove(name).await?;
            }
        }
        if names.iter().any(|name| name == FILE) {
            return Self::load(disk).await?.matching(config);
        }
        if names.iter().any(|name| is_data(name)) {
            return Err(Error::damaged(FILE, "the file is missing, but the folder holds data"));
        }
        let incarnation = StdRng::seed_from_u64(config.seed).random();
        let identity = Self {
            node: NodeId { index: config.index, incarnation },
            nodes: config.nodes(),
            segment_bytes: config.retention.segment_bytes,
            cluster: None,
        };
        identity.store(disk).await?;
        Ok(identity)
    }

    pub async fn join(&mut self, cluster: Cluster, disk: &Rc<dyn Disk>) -> Result<(), Error> {
        self.segments(disk).create_first().await?;
        self.cluster = Some(cluster);
        self.store(&**disk).await
    }

    pub fn segments(&self, disk: &Rc<dyn Disk>) -> Segments {
        Segments { disk: disk.clone(), size: self.segment_bytes, salt: self.node.incarnation }
    }

    async fn load(disk: &dyn Disk) -> Result<Self, Error> {
        let file = disk.open(FILE).await?;
        let content = file.read(0, file.size().await? as usize).await?;
        IDENTITY.check(FILE, &content)?;
        match content[STAMP_BYTES..].split_last_chunk() {
            Some((body, sum)) if crc32c::crc32c(body) == u32::from_le_bytes(*sum) => {
                Self::get(&mut Bytes::copy_from_slice(body)).map_err(|e| Error::damaged(FILE, e))
            }
            _ => Err(Error::damaged(FILE, "it fails its checksum")),
        }
    }

    async fn store(&self, disk: &dyn Disk) -> Result<(), Error> {
        let (body, unfinished) = (self.encoded(), format!("{FILE}{UNFINISHED}"));
        let checksum = crc32c::crc32c(&body).encoded();
        let file = disk.create(&unfinished).await?;
        file.commit(0, [IDENTITY.stamp(), body, checksum].concat()).await?;
        Ok(disk.rename(&unfinished, FILE).await?)
    }

    fn matching(self, config: &Config) -> Result<Self, Error> {
        let (stored, given) = ((self.node.index, self.nodes), (config.index, config.nodes()));
        if stored != given {
            return Err(Error::Settings(format!(
                "the data folder belongs to node {} of {}, but this is node {} of {}",
                stored.0, stored.1, given.0, given.1
            )));
        }
        Ok(self)
    }
}

fn is_data(name: &str) -> bool {
    segments::number(name).is_some() || name.starts_with(snapshot::PREFIX)
}
