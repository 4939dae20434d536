//! A node: replication, sockets and timers around the core, all on one thread.
//!
//! [`run`] is the whole process. A simulator starts a [`Node`] with its own clock, disk and network.

mod clock;
mod control;
mod error;
mod machine;
mod metrics;
mod node;
mod options;
mod port;
mod process;
mod recovery;
mod room;
mod security;

pub use clock::Clock;
pub use error::Error;
pub use node::Node;
pub use options::{ClientOptions, Options};
pub use port::{serve_client, serve_sidecar};
pub use process::run;
pub use recovery::Recovery;
