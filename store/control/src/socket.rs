//! The socket's name and framing.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::SinkExt;
use serde::Serialize;
use tokio::net::UnixStream;
use tokio_util::codec::{Framed, LengthDelimitedCodec};

pub const FILE_NAME: &str = "node.sock";
const MAX_FRAME_BYTES: usize = 16 << 20;

pub type Connection = Framed<UnixStream, LengthDelimitedCodec>;

/// An open run directory. A socket's address holds only 107 bytes, so names in the directory are
/// given through its descriptor, which works however long its path is.
pub struct RunDir(File);

impl RunDir {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self)
    }

    /// A short path to `name`, valid while `self` lives.
    pub fn path_of(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.0.as_raw_fd()).into()
    }
}

/// Connects to a socket that the node listens on in `run_dir`.
pub async fn connect(run_dir: &Path, name: &str) -> io::Result<UnixStream> {
    let run_dir = RunDir::open(run_dir)?;
    UnixStream::connect(run_dir.path_of(name)).await
}

pub fn framed(stream: UnixStream) -> Connection {
    LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_framed(stream)
}

pub async fn send(connection: &mut Connection, message: &impl Serialize) -> io::Result<()> {
    connection.send(Bytes::from(serde_json::to_vec(message)?)).await
}
