//! Why replication cannot start or go on.

use std::io;
use std::path::PathBuf;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error("cannot listen for peers on {address}: {cause}")]
    Listen { address: std::net::SocketAddr, cause: String },
    #[error("the data folder {} is in use by another process", .0.display())]
    Locked(PathBuf),
    #[error("the disk failed: {0}")]
    Disk(String),
    #[error("{file} in the data folder is damaged: {cause}")]
    Damaged { file: String, cause: String },
    #[error("node {0} has recovered the cluster, so this node's data is out of date")]
    Replaced(crate::NodeIndex),
    #[error("this node was recovered, but node {0} shows that the cluster still has its majority")]
    NotLost(crate::NodeIndex),
    #[error("{file} has format version {found}, which this release cannot read; run a newer one")]
    Version { file: String, found: u16 },
    #[error("group {group} cannot restore its snapshot: {cause}")]
    Restore { group: crate::GroupId, cause: String },
    #[error("group {group} stopped: {cause}")]
    Raft { group: crate::GroupId, cause: String },
}

impl Error {
    /// Whether the node must set its files aside and copy its peers' data. It does when it is
    /// started again.
    pub fn calls_for_refill(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::Replaced(_) | Self::NotLost(_))
    }

    /// For a failure to find or read what is known to have been written.
    pub(crate) fn reading(file: &str, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::damaged(file, "the file is missing"),
            io::ErrorKind::UnexpectedEof => Self::damaged(file, "it has been cut short"),
            _ => cause.into(),
        }
    }

    pub(crate) fn damaged(file: &str, cause: impl ToString) -> Self {
        Self::Damaged { file: file.to_owned(), cause: cause.to_string() }
    }
}

/// A node names only files that it has listed or made, so one that is not found has been removed.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::damaged("a file", format!("it is missing: {cause}")),
            _ => Self::Disk(cause.to_string()),
        }
    }
}

impl From<Error> for io::Error {
    fn from(cause: Error) -> Self {
        Self::other(cause)
    }
}
