//! Founds a new cluster on one node's data, once the old cluster has lost a majority.
//!
//! The new cluster has an id of its own, so nothing from the old one can mix with it. It names
//! the old one, whose nodes then set their files aside and join as learners.
//!
//! The new files are staged beside the old. The staged identity comes last, and decides whether
//! a recovery that was interrupted is completed or undone.

use std::collections::BTreeSet;
use std::rc::Rc;

use bytes::Bytes;
use openraft::LogIdOptionExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::identity::{self, Cluster, Identity};
use crate::log::salvage::{Remains, salvage};
use crate::snapshot::{self, SnapshotFile, Writer};
use crate::types::{LogId, Membership, NodeId, Payload, SnapshotMeta, StoredMembership, log_id};
use crate::{Disk, Error, GroupId, Machine, aside, folder};

pub const STAGED: &str = "recovered-";

/// The data folder of a node that is not running.
pub struct Survivor {
    disk: Rc<dyn Disk>,
    identity: Identity,
    cluster: Cluster,
}

impl Survivor {
    pub async fn open(disk: impl Disk) -> Result<Self, Error> {
        let disk: Rc<dyn Disk> = Rc::new(disk);
        folder::tidy(&disk).await?;
        let identity = Identity::load(&*disk, identity::FILE).await?;
        let empty = || Error::Settings("the data folder belongs to no cluster".into());
        Ok(Self { cluster: identity.cluster.clone().ok_or_else(empty)?, identity, disk })
    }

    pub fn charter(&self) -> &Bytes {
        &self.cluster.charter
    }

    /// Gives the machine all that can be read, and returns the damage that kept it from more.
    ///
    /// That includes entries not known to be committed, since the lost nodes may have known.
    pub async fn replay(
        &self,
        groups: GroupId,
        machine: &dyn Machine,
    ) -> Result<Vec<Error>, Error> {
        let (mut damage, mut restored) = (Vec::new(), Vec::new());
        for group in 0..groups {
            restored.push(match self.restore(group, machine).await {
                Err(flaw @ Error::Damaged { .. }) => {
                    damage.push(flaw);
                    None
                }
                last => last?,
            });
        }
        let mut remains = Vec::from_iter(restored.iter().copied().map(Remains::after));
        salvage(&self.identity.segments(&self.disk), &mut remains).await?;
        for ((group, remains), mut last) in (0..).zip(remains).zip(restored) {
            let end = remains.end;
            for entry in remains.into_run() {
                last = Some(entry.log_id);
                if let Payload::Normal(proposal) = entry.payload {
                    machine.apply(group, entry.log_id.leader_id.term, proposal.0);
                }
            }
            if last.next_index() < end {
                let (from, to) = (last.next_index(), end - 1);
                let cause = format!("entries {from} to {to} of group {group} are lost");
                damage.push(Error::damaged("the log", cause));
            }
        }
        Ok(damage)
    }

    async fn restore(&self, group: GroupId, machine: &dyn Machine) -> Result<Option<LogId>, Error> {
        let name = snapshot::name(group);
        if !folder::holds(&*self.disk, &name).await? {
            return Ok(None);
        }
        let file = SnapshotFile::open(&*self.disk, name).await?;
        file.restore(group, machine).await?;
        Ok(file.meta.last_log_id)
    }

    /// Makes this node the only member of a cluster that starts with the machine's state. Its
    /// terms begin again at 1.
    pub async fn found_cluster(
        self,
        groups: GroupId,
        machine: &dyn Machine,
        seed: u64,
    ) -> Result<(), Error> {
        let (disk, mut random) = (&*self.disk, StdRng::seed_from_u64(seed));
        let node = NodeId { incarnation: random.random(), ..self.identity.node };
        let members = Membership::new_with_defaults(vec![BTreeSet::from([node])], []);
        // One past the entry that every log begins with, so that each new node needs the snapshot.
        let meta = SnapshotMeta {
            last_log_id: Some(log_id(0, 1)),
            last_membership: StoredMembership::new(Some(log_id(0, 0)), members),
        };
        for group in 0..groups {
            let mut writer = Writer::create(disk, group, "recovered", meta.clone()).await?;
            for chunk in machine.snapshot(group) {
                writer.push(&chunk).await?;
            }
            disk.rename(&writer.finish().await?.name, &staged(&snapshot::name(group))).await?;
        }
        let Cluster { id, charter, mut replaces, .. } = self.cluster;
        replaces.push(id);
        let cluster = Cluster { id: random.random(), charter, founders: vec![node], replaces };
        let identity = Identity { node, cluster: Some(cluster), ..self.identity };
        identity.store(disk, &staged(identity::FILE)).await?;
        install_staged(&self.disk).await
    }
}

fn staged(name: &str) -> String {
    format!("{STAGED}{name}")
}

pub async fn install_staged(disk: &Rc<dyn Disk>) -> Result<(), Error> {
    let staged_identity = staged(identity::FILE);
    if !folder::holds(&**disk, &staged_identity).await? {
        let is_staged = |name: &str| name.strip_prefix(STAGED).is_some_and(folder::is_own);
        return Ok(folder::remove_all(&**disk, is_staged).await?);
    }
    let identity = Identity::load(&**disk, &staged_identity).await?;
    if folder::holds(&**disk, identity::FILE).await? {
        aside::write_note(&**disk, "a new cluster was founded on these files").await?;
        aside::move_files(&**disk).await?;
    }
    identity.segments(disk).create_first().await?;
    for name in disk.list().await? {
        if let Some(own) = name.strip_prefix(STAGED).filter(|own| own.starts_with(snapshot::PREFIX))
        {
            disk.rename(&name, own).await?;
        }
    }
    Ok(disk.rename(&staged_identity, identity::FILE).await?)
}
