//! What becomes of files that a node can no longer run on.
//!
//! The node first only leaves a note. Once the others can do without it, it renames its files and
//! starts empty, so it never takes part again as the member that it was.
//!
//! Invariants:
//! - Nothing is moved or removed while the other nodes lack a majority.
//! - There is one set of files aside at most. Its note stays for good, and keeps the node from
//!   helping to found a cluster.

use std::io;

use crate::folder::{self, is_own};
use crate::{Disk, Error};

/// While this file exists, the node's files are not used. It says why, in words.
pub const UNUSABLE_NOTE: &str = "unusable";
/// The note's name while files are being renamed.
const MOVING_NOTE: &str = "moving-aside";
const PREFIX: &str = "aside-";
/// Room for the log's next segments.
const SPARE_BYTES: u64 = 64 << 20;

/// Leaves the note if the error calls for one. Returns the error to stop with.
pub async fn take_note(disk: &dyn Disk, error: Error) -> Error {
    if !error.calls_for_refill() {
        return error;
    }
    match write_note(disk, &error.to_string()).await {
        Ok(()) => error,
        Err(cause) => Error::Disk(format!("{cause}, while noting that {error}")),
    }
}

pub async fn write_note(disk: &dyn Disk, why: &str) -> io::Result<()> {
    folder::write_whole(disk, UNUSABLE_NOTE, format!("{why}\n").into()).await
}

pub async fn read_note(disk: &dyn Disk) -> Result<Option<String>, Error> {
    if !folder::holds(disk, UNUSABLE_NOTE).await? {
        return Ok(None);
    }
    let text = folder::read_whole(disk, UNUSABLE_NOTE).await?;
    Ok(Some(String::from_utf8_lossy(&text).trim().to_owned()))
}

/// Whether this folder has held a cluster's data before.
pub async fn has_past(disk: &dyn Disk) -> io::Result<bool> {
    Ok(disk.list().await?.iter().any(|name| name.starts_with(PREFIX)))
}

/// Puts the node's files in place of the last set. The note must exist.
pub async fn move_files(disk: &dyn Disk) -> io::Result<()> {
    remove_files(disk).await?;
    disk.rename(UNUSABLE_NOTE, MOVING_NOTE).await?;
    finish_moving(disk).await
}

/// Does nothing unless a move was interrupted.
pub async fn finish_moving(disk: &dyn Disk) -> io::Result<()> {
    if folder::holds(disk, MOVING_NOTE).await? {
        for name in disk.list().await?.iter().filter(|name| is_own(name)) {
            disk.rename(name, &format!("{PREFIX}{name}")).await?;
        }
        disk.rename(MOVING_NOTE, &format!("{PREFIX}{UNUSABLE_NOTE}")).await?;
    }
    Ok(())
}

/// Removes the files aside if the node may need their room. Other nodes must hold all the data.
pub async fn make_room(disk: &dyn Disk) -> io::Result<()> {
    let aside = size_of(disk, is_aside).await?;
    if aside == 0 {
        return Ok(());
    }
    let used = size_of(disk, is_own).await?;
    if disk.free_bytes().await?.saturating_add(used) < 2 * used.max(aside) + SPARE_BYTES {
        tracing::warn!("removing the files that were set aside, since the disk is short of room");
        remove_files(disk).await?;
    }
    Ok(())
}

fn is_aside(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(is_own)
}

async fn remove_files(disk: &dyn Disk) -> io::Result<()> {
    folder::remove_all(disk, is_aside).await
}

async fn size_of(disk: &dyn Disk, counts: fn(&str) -> bool) -> io::Result<u64> {
    let mut bytes = 0;
    for name in disk.list().await?.iter().filter(|name| counts(name)) {
        match disk.open(name).await {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            file => bytes += file?.size().await?,
        }
    }
    Ok(bytes)
}
