//! The workloads in which a session acts on what it is told: a lock, and a watch that all share.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, bail};
use futures::TryStreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use truekeeper_wire::{ErrorCode, Reply, Request};

use super::connection::Connection;
use super::load::Tally;
use super::tree::Tree;
use super::workload::{EPHEMERAL_SEQUENTIAL, create_with, delete, list, set};

/// The usual lock without a herd. A turn's latency runs from joining the queue to the release.
pub async fn contend(
    mut connection: Connection,
    lock: String,
    tally: Rc<RefCell<Tally>>,
) -> anyhow::Result<()> {
    while tally.borrow_mut().may_send(Instant::now()) {
        let began = Instant::now();
        let join = create_with(format!("{lock}/"), None, EPHEMERAL_SEQUENTIAL);
        let Reply::Path(own) = connection.ask(join).await?? else { bail!("a create has no path") };
        while let Some(path) = predecessor(&mut connection, &lock, &own).await? {
            match connection.ask(Request::GetData { path, watch: true }).await? {
                Ok(_) => connection.event().await?,
                Err(ErrorCode::NoNode) => {}
                Err(error) => return Err(error.into()),
            }
        }
        connection.ask(delete(own)).await??;
        tally.borrow_mut().finished(began);
    }
    connection.close().await;
    Ok(())
}

async fn predecessor(
    connection: &mut Connection,
    lock: &str,
    own: &str,
) -> anyhow::Result<Option<String>> {
    let Reply::Children(queue) = connection.ask(list(lock.into())).await?? else {
        bail!("a listing has no names");
    };
    let own = own.strip_prefix(&format!("{lock}/")).context("a create gave another path")?;
    let before = queue.into_iter().filter(|name| name.as_str() < own).max();
    Ok(before.map(|name| format!("{lock}/{name}")))
}

/// A round's latency runs from sending the change to the last watcher's event.
pub async fn fan_out(
    mut writer: Connection,
    mut watchers: Vec<Connection>,
    tree: &Tree<'_>,
    tally: &RefCell<Tally>,
) -> anyhow::Result<()> {
    let path = tree.subtree(0);
    while tally.borrow_mut().may_send(Instant::now()) {
        each(&mut watchers, async |watcher| {
            watcher.ask(Request::GetData { path: path.clone(), watch: true }).await??;
            Ok(())
        })
        .await?;
        let began = Instant::now();
        writer.ask(set(path.clone(), tree.value.clone())).await??;
        each(&mut watchers, async |watcher| watcher.event().await).await?;
        tally.borrow_mut().finished(began);
    }
    join_all(watchers.into_iter().chain([writer]).map(Connection::close)).await;
    Ok(())
}

async fn each(
    connections: &mut [Connection],
    step: impl AsyncFn(&mut Connection) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let steps = connections.iter_mut().map(|connection| step(connection));
    steps.collect::<FuturesUnordered<_>>().try_collect().await
}
