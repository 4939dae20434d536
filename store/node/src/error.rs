//! Why a node cannot start or go on.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use truekeeper_core::{FormatError, PlacementError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error(transparent)]
    Placement(#[from] PlacementError),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("cannot listen for clients on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot read what the cluster has stored: {0}")]
    Format(#[from] FormatError),
    #[error(transparent)]
    Replication(#[from] truekeeper_raft::Error),
    #[error(transparent)]
    Tls(#[from] truekeeper_tls::Error),
    #[error(transparent)]
    Control(#[from] truekeeper_control::ServeError),
    #[error("the operating system refused a timer, signal or thread: {0}")]
    System(#[from] io::Error),
}
