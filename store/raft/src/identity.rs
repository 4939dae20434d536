//! The file that says whose data folder this is, and which cluster it belongs to.

use std::rc::Rc;

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::codec::{Wire, wire_struct};
use crate::format::{IDENTITY, STAMP_BYTES};
use crate::log::segments::Segments;
use crate::types::NodeId;
use crate::{Config, Disk, Error, folder};

pub const FILE: &str = "identity";

/// What is fixed when a cluster is founded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    pub id: u64,
    pub charter: Bytes,
    /// The first voters of every group.
    pub founders: Vec<NodeId>,
    /// The ids of the clusters that this one was recovered from.
    pub replaces: Vec<u64>,
}

pub struct Identity {
    pub node: NodeId,
    pub nodes: u16,
    pub segment_bytes: u64,
    /// Once this is set, the log exists.
    pub cluster: Option<Cluster>,
}

wire_struct!(Cluster { id, charter, founders, replaces });
wire_struct!(Identity { node, nodes, segment_bytes, cluster });

impl Identity {
    /// Reads the identity, or draws and stores a new one if the folder is empty.
    pub async fn establish(config: &Config, disk: &dyn Disk) -> Result<Self, Error> {
        let names = disk.list().await?;
        if names.iter().any(|name| name == FILE) {
            return Self::load(disk, FILE).await?.matching(config);
        }
        if names.iter().any(|name| folder::is_own(name)) {
            return Err(Error::damaged(FILE, "the file is missing, but the folder holds data"));
        }
        let incarnation = StdRng::seed_from_u64(config.seed).random();
        let identity = Self {
            node: NodeId { index: config.index, incarnation },
            nodes: config.nodes(),
            segment_bytes: config.retention.segment_bytes,
            cluster: None,
        };
        identity.store(disk, FILE).await?;
        Ok(identity)
    }

    pub async fn join(&mut self, cluster: Cluster, disk: &Rc<dyn Disk>) -> Result<(), Error> {
        self.segments(disk).create_first().await?;
        self.cluster = Some(cluster);
        self.store(&**disk, FILE).await
    }

    pub fn segments(&self, disk: &Rc<dyn Disk>) -> Segments {
        Segments { disk: disk.clone(), size: self.segment_bytes, salt: self.node.incarnation }
    }

    pub async fn load(disk: &dyn Disk, name: &str) -> Result<Self, Error> {
        let content = folder::read_whole(disk, name).await?;
        IDENTITY.check(name, &content)?;
        match content[STAMP_BYTES..].split_last_chunk() {
            Some((body, sum)) if crc32c::crc32c(body) == u32::from_le_bytes(*sum) => {
                Self::get(&mut Bytes::copy_from_slice(body)).map_err(|e| Error::damaged(name, e))
            }
            _ => Err(Error::damaged(name, "it fails its checksum")),
        }
    }

    pub async fn store(&self, disk: &dyn Disk, name: &str) -> Result<(), Error> {
        let body = self.encoded();
        let checksum = crc32c::crc32c(&body).encoded();
        Ok(folder::write_whole(disk, name, [IDENTITY.stamp(), body, checksum].concat()).await?)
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
