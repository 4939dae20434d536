//! Founds a new cluster on one node's data, after a majority was lost.
//!
//! In a container the command can only run beside the node. So it holds the lock of a request
//! file, and a node that lacks a leader lets go of the data folder for as long as it does.

use std::cell::RefCell;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep};
use truekeeper_core::{Findings, FormatError, Placement, Restore, Salvage, ShardId};
use truekeeper_raft::{GroupId, LocalDisk, Machine, NodeIndex, Survivor};

use crate::Error;

const REQUEST_FILE: &str = "recovering";
const POLL: Duration = Duration::from_millis(250);
/// Longer than an election.
const LEADERLESS_FOR: Duration = Duration::from_secs(3);
const NODE_PATIENCE: Duration = Duration::from_secs(8);

/// What a recovery would keep. Dropping it leaves the data as it was.
pub struct Recovery {
    pub findings: Findings,
    /// What could not be read.
    pub damage: Vec<truekeeper_raft::Error>,
    survivor: Survivor,
    shards: Shards,
    count: GroupId,
    _request: Request,
}

impl Recovery {
    pub async fn prepare(folder: &Path) -> Result<Self, Error> {
        let _request = Request::make(folder)
            .map_err(|cause| Error::File { path: folder.to_owned(), cause: cause.to_string() })?;
        let survivor = Survivor::open(take_over(folder).await?).await?;
        let placement = Placement::from_bytes(survivor.charter())?;
        let count = placement.shard_count();
        let shards =
            Shards { salvage: Rc::new(Salvage::new(placement).into()), unreadable: None.into() };
        let damage = survivor.replay(count, &shards).await?;
        shards.unreadable.take().map_or(Ok(()), Err)?;
        let findings = shards.salvage.borrow_mut().repair();
        Ok(Self { findings, damage, survivor, shards, count, _request })
    }

    pub async fn carry_out(self) -> Result<(), Error> {
        Ok(self.survivor.found_cluster(self.count, &self.shards, rand::random()).await?)
    }
}

async fn take_over(folder: &Path) -> Result<LocalDisk, Error> {
    let deadline = Instant::now() + NODE_PATIENCE;
    loop {
        match LocalDisk::open(folder) {
            Err(truekeeper_raft::Error::Locked(_)) if Instant::now() < deadline => {
                sleep(POLL).await
            }
            Err(truekeeper_raft::Error::Locked(_)) => {
                return Err(Error::Settings(format!(
                    "a node is running on {} and keeps it, as it does while every shard has a \
                     leader; recovery is only for a cluster that has lost a majority",
                    folder.display()
                )));
            }
            opened => return Ok(opened?),
        }
    }
}

struct Request {
    path: PathBuf,
    _lock: File,
}

impl Request {
    fn make(folder: &Path) -> io::Result<Self> {
        let path = folder.join(REQUEST_FILE);
        let file = File::create(&path)?;
        file.lock()?;
        Ok(Self { path, _lock: file })
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

async fn is_requested(folder: &Path) -> bool {
    let path = folder.join(REQUEST_FILE);
    let is_locked = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let looking = tokio::task::spawn_blocking(move || File::open(path).is_ok_and(is_locked));
    looking.await.unwrap_or_default()
}

/// Returns when the node should let go of its folder.
pub(crate) async fn requested(folder: &Path, has_all_leaders: impl Fn() -> bool) {
    let mut last_led = Instant::now();
    loop {
        sleep(POLL).await;
        if has_all_leaders() {
            last_led = Instant::now();
        } else if last_led.elapsed() >= LEADERLESS_FOR && is_requested(folder).await {
            return;
        }
    }
}

pub(crate) async fn ended(folder: &Path) {
    if is_requested(folder).await {
        tracing::warn!("waiting until `truekeeper recover` has ended");
        while is_requested(folder).await {
            sleep(POLL).await;
        }
    }
}

struct Shards {
    salvage: Rc<RefCell<Salvage>>,
    unreadable: RefCell<Option<FormatError>>,
}

impl Machine for Shards {
    fn apply(&self, group: GroupId, term: u64, payload: Bytes) {
        let mut unreadable = self.unreadable.borrow_mut();
        if unreadable.is_none() {
            *unreadable = self.salvage.borrow_mut().apply(ShardId(group), term, &payload).err();
        }
    }

    fn snapshot(&self, group: GroupId) -> Box<dyn Iterator<Item = Vec<u8>>> {
        let salvage = self.salvage.clone();
        let mut snapshot = salvage.borrow_mut().begin_snapshot(ShardId(group));
        Box::new(std::iter::from_fn(move || salvage.borrow().next_chunk(&mut snapshot)))
    }

    fn restore(&self, group: GroupId) -> Box<dyn truekeeper_raft::Restore> {
        let restore = self.salvage.borrow().begin_restore(ShardId(group));
        Box::new(Restoring { salvage: self.salvage.clone(), restore })
    }

    fn leader_changed(&self, _: GroupId, _: Option<NodeIndex>, _: u64) {}

    fn message(&self, _: NodeIndex, _: Bytes) {}

    fn peer_connected(&self, _: NodeIndex) {}
}

struct Restoring {
    salvage: Rc<RefCell<Salvage>>,
    restore: Restore,
}

impl truekeeper_raft::Restore for Restoring {
    fn chunk(&mut self, chunk: &[u8]) -> Result<(), String> {
        self.restore.chunk(chunk).map_err(|error| error.to_string())
    }

    fn finish(self: Box<Self>) -> Result<(), String> {
        self.salvage.borrow_mut().finish_restore(self.restore);
        Ok(())
    }
}
