//! Byte streams between nodes.

use std::io;

use futures::future::LocalBoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Pending;

pub trait ByteStream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> ByteStream for T {}

pub type Stream = Box<dyn ByteStream>;

/// Gives streams whose other end is known to be a node.
pub trait Network: 'static {
    /// Waits for a caller, and returns its handshake, so that a slow one holds up no other.
    fn accept(&self) -> LocalBoxFuture<'_, io::Result<Pending<Stream>>>;

    /// Resolves `address` anew and connects to it.
    fn dial(&self, address: &str) -> Pending<Stream>;
}
