//! One group's part of the [`Machine`], and its snapshots, as openraft wants them.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use openraft::RaftSnapshotBuilder;
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::SnapshotOf;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::coop;

use crate::log::Log;
use crate::snapshot::{self, SnapshotFile, Writer};
use crate::tasks::Failure;
use crate::types::{LogId, Payload, SnapshotMeta, StoredMembership, Types};
use crate::{Disk, Error, GroupId, Machine};

pub type Snapshot = SnapshotOf<Types, SnapshotFile>;

/// What all groups of a node share.
#[derive(Clone)]
pub struct Storage {
    pub machine: Rc<dyn Machine>,
    pub disk: Rc<dyn Disk>,
    pub log: Rc<Log>,
    pub failure: Failure,
}

#[derive(Clone)]
pub struct StateMachine(Rc<Shared>);

struct Shared {
    group: GroupId,
    storage: Storage,
    applied: RefCell<SnapshotMeta>,
    current: RefCell<Option<SnapshotFile>>,
    /// Held by a build, so that a restore waits until its iterator is gone.
    building: Arc<Mutex<()>>,
}

impl StateMachine {
    /// Restores the group's snapshot, if it has one. openraft then replays the log.
    pub async fn recover(
        group: GroupId,
        storage: Storage,
        files: &[String],
    ) -> Result<Self, Error> {
        let (applied, current, building) = Default::default();
        let this = Self(Rc::new(Shared { group, storage, applied, current, building }));
        let name = snapshot::name(group);
        if files.contains(&name) {
            this.restore(SnapshotFile::open(&*this.0.storage.disk, name.clone()).await?).await?;
        }
        if this.applied() < this.0.storage.log.group(group).summary.purged {
            return Err(Error::damaged(&name, "the file is missing, or older than the log"));
        }
        Ok(this)
    }

    pub fn applied(&self) -> Option<LogId> {
        self.0.applied.borrow().last_log_id
    }

    /// The last entry in the current snapshot, and the size of its file.
    pub fn snapshot_extent(&self) -> (Option<LogId>, u64) {
        self.0
            .current
            .borrow()
            .as_ref()
            .map_or((None, 0), |file| (file.meta.last_log_id, file.size))
    }

    pub fn is_building(&self) -> bool {
        self.0.building.try_lock().is_err()
    }

    async fn restore(&self, file: SnapshotFile) -> Result<(), Error> {
        file.restore(self.0.group, &*self.0.storage.machine).await?;
        self.0.applied.replace(file.meta.clone());
        self.0.current.replace(Some(file));
        Ok(())
    }

    /// Gives a finished file the name that recovery looks for.
    async fn publish(&self, file: SnapshotFile) -> Result<SnapshotFile, Error> {
        // After a crash, the log must not hold entries that the snapshot contradicts.
        self.0.storage.log.flush().await?;
        let (mut file, name) = (file, snapshot::name(self.0.group));
        self.0.storage.disk.rename(&file.name, &name).await?;
        file.name = name;
        Ok(file)
    }

    /// openraft keeps only the text of an error.
    fn fatal(&self, error: Error) -> io::Error {
        self.0.storage.failure.raise(error).into()
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = SnapshotFile;
    type SnapshotBuilder = Builder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        let applied = self.0.applied.borrow();
        Ok((applied.last_log_id, applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let id = entry.log_id;
            self.0.applied.borrow_mut().last_log_id = Some(id);
            match entry.payload {
                Payload::Blank => {}
                Payload::Normal(proposal) => {
                    self.0.storage.machine.apply(self.0.group, id.leader_id.term, proposal.0);
                }
                Payload::Membership(members) => {
                    let members = StoredMembership::new(Some(id), members);
                    self.0.applied.borrow_mut().last_membership = members;
                }
            }
            if let Some(responder) = responder {
                responder.send(());
            }
            // A long backlog must not hold up heartbeats.
            coop::consume_budget().await;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        let turn = self.0.building.clone().lock_owned().await;
        let meta = self.0.applied.borrow().clone();
        let chunks = self.0.storage.machine.snapshot(self.0.group);
        Builder { owner: self.clone(), meta, work: Some((chunks, turn)) }
    }

    async fn install_snapshot(&mut self, _: &SnapshotMeta, file: SnapshotFile) -> io::Result<()> {
        let _turn = self.0.building.lock().await;
        let installing = async { self.restore(self.publish(file).await?).await };
        installing.await.map_err(|error| self.fatal(error))?;
        tracing::info!(group = self.0.group, "installed a snapshot from the leader");
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.0.current.borrow().clone().map(Snapshot::from))
    }
}

impl From<SnapshotFile> for Snapshot {
    fn from(file: SnapshotFile) -> Self {
        Self { meta: file.meta.clone(), snapshot: file }
    }
}

type Chunks = Box<dyn Iterator<Item = Vec<u8>>>;

pub struct Builder {
    owner: StateMachine,
    meta: SnapshotMeta,
    work: Option<(Chunks, OwnedMutexGuard<()>)>,
}

impl Builder {
    /// Each chunk's write lets other tasks run.
    async fn write(&self, chunks: Chunks) -> Result<SnapshotFile, Error> {
        let Shared { group, storage, .. } = &*self.owner.0;
        let mut writer = Writer::create(&*storage.disk, *group, "built", self.meta.clone()).await?;
        for chunk in chunks {
            writer.push(&chunk).await?;
        }
        self.owner.publish(writer.finish().await?).await
    }
}

impl RaftSnapshotBuilder<Types> for Builder {
    type SnapshotData = SnapshotFile;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let (chunks, _turn) = self.work.take().expect("a builder builds once");
        let file = self.write(chunks).await.map_err(|error| self.owner.fatal(error))?;
        tracing::debug!(group = self.owner.0.group, bytes = file.size, "took a snapshot");
        self.owner.0.current.replace(Some(file.clone()));
        Ok(file.into())
    }
}
