//! The socket between a node and its sidecar: `node.sock` in their shared run directory.
//!
//! A frame is a big-endian `u32` length and that many bytes of JSON. Each [`Request`] on a
//! connection gets one [`Response`], in order. Only the node's own user can connect.

mod client;
mod messages;
mod server;
mod socket;

pub use client::{Client, ClientError};
pub use messages::{NodeStatus, Placement, ReplicaStatus, Request, Response, ShardStatus, Status};
pub use server::{ServeError, listen, serve};
pub use socket::connect;
