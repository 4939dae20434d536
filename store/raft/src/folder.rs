//! The data folder as a whole, and its small files.

use std::io;
use std::rc::Rc;

use crate::format::UNFINISHED;
use crate::log::segments;
use crate::{Disk, Error, aside, identity, snapshot, survivor};

/// Whether a node runs on this file.
pub fn is_own(name: &str) -> bool {
    name == identity::FILE || segments::number(name).is_some() || name.starts_with(snapshot::PREFIX)
}

/// Completes or undoes whatever the last process was doing to the folder.
pub async fn tidy(disk: &Rc<dyn Disk>) -> Result<(), Error> {
    let is_unfinished = |name: &str| {
        let name = name.strip_prefix(survivor::STAGED).unwrap_or(name).strip_suffix(UNFINISHED);
        name.is_some_and(|name| is_own(name) || name == aside::UNUSABLE_NOTE)
    };
    remove_all(&**disk, is_unfinished).await?;
    aside::finish_moving(&**disk).await?;
    survivor::install_staged(disk).await
}

pub async fn holds(disk: &dyn Disk, name: &str) -> io::Result<bool> {
    Ok(disk.list().await?.iter().any(|held| held == name))
}

pub async fn remove_all(disk: &dyn Disk, doomed: impl Fn(&str) -> bool) -> io::Result<()> {
    for name in disk.list().await?.iter().filter(|name| doomed(name)) {
        match disk.remove(name).await {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ => {}
        }
    }
    Ok(())
}

pub async fn read_whole(disk: &dyn Disk, name: &str) -> Result<Vec<u8>, Error> {
    let reading = async {
        let file = disk.open(name).await?;
        file.read(0, file.size().await? as usize).await
    };
    reading.await.map_err(|cause| Error::reading(name, cause))
}

/// After a crash the file is as it was, or has all of `content`.
pub async fn write_whole(disk: &dyn Disk, name: &str, content: Vec<u8>) -> io::Result<()> {
    let unfinished = format!("{name}{UNFINISHED}");
    disk.create(&unfinished).await?.commit(0, content).await?;
    disk.rename(&unfinished, name).await
}
