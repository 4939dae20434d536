//! Snapshots in transit. The leader offers one on the link, and the follower dials to fetch it.
//!
//! It is the follower that has just come back, so its address is the one that DNS may not have.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;

use super::Purpose;
use super::framing::write_frame;
use super::handshake::Connection;
use crate::codec::Wire;
use crate::group::Group;
use crate::host::Host;
use crate::snapshot::{SnapshotFile, Writer};
use crate::types::Vote;
use crate::{Error, NodeIndex};

const ORIGIN: &str = "received";

#[derive(Default)]
pub struct Offers {
    open: RefCell<BTreeMap<u64, SnapshotFile>>,
    last: Cell<u64>,
}

/// Withdrawn when it is dropped.
pub struct Offer<'a> {
    offers: &'a Offers,
    pub number: u64,
}

impl Offers {
    pub fn make(&self, file: SnapshotFile) -> Offer<'_> {
        let number = self.last.get() + 1;
        self.last.set(number);
        self.open.borrow_mut().insert(number, file);
        Offer { offers: self, number }
    }
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        self.offers.open.borrow_mut().remove(&self.number);
    }
}

/// Sends the meta data, each chunk, and `None`.
pub async fn send(host: &Host, mut connection: Connection, offer: u64) -> io::Result<()> {
    let file = host.links.offers.open.borrow().get(&offer).cloned();
    let file = file.ok_or_else(|| io::Error::other("the snapshot is no longer on offer"))?;
    let fatal = |error| host.tasks.failure.raise(error);
    let mut chunks = file.chunks().await.map_err(fatal)?;
    host.switchboard.in_time(write_frame(&mut connection.stream, &file.meta)).await?;
    loop {
        let chunk = chunks.next().await.map_err(fatal)?;
        host.switchboard.in_time(write_frame(&mut connection.stream, &chunk)).await?;
        if chunk.is_none() {
            return Ok(());
        }
    }
}

/// Fetches and installs a snapshot. Returns this node's vote.
pub async fn receive(
    host: &Host,
    group: &Group,
    leader: NodeIndex,
    vote: Vote,
    offer: u64,
) -> Option<Vote> {
    let _turn = group.receiving.try_lock().ok()?;
    let connection = host.switchboard.call(leader, Purpose::Fetch(offer)).await?;
    let installing = async {
        let vote = download_and_install(host, group, connection, vote).await?;
        // A download that failed, or that openraft had no use for, still has its temporary name.
        let name = Writer::unfinished_name(group.id, ORIGIN);
        if host.disk.list().await?.contains(&name) {
            host.disk.remove(&name).await?;
        }
        Ok::<_, Error>(vote)
    };
    installing.await.map_err(|error| host.tasks.failure.raise(error)).ok()?
}

/// Only this node's own faults are errors.
async fn download_and_install(
    host: &Host,
    group: &Group,
    mut connection: Connection,
    vote: Vote,
) -> Result<Option<Vote>, Error> {
    let Some(meta) = read(host, &mut connection).await else { return Ok(None) };
    let mut writer = Writer::create(&*host.disk, group.id, ORIGIN, meta).await?;
    loop {
        match read::<Option<Bytes>>(host, &mut connection).await {
            Some(Some(chunk)) => writer.push(&chunk).await?,
            Some(None) => break,
            None => return Ok(None),
        }
    }
    let installed = group.raft.install_full_snapshot(vote, writer.finish().await?.into()).await;
    Ok(installed.ok().map(|response| response.vote))
}

async fn read<T: Wire>(host: &Host, connection: &mut Connection) -> Option<T> {
    let frame = host.switchboard.in_time(connection.inbox.read(&mut connection.stream)).await;
    frame.inspect_err(|cause| tracing::warn!(%cause, "a snapshot did not arrive whole")).ok()
}
