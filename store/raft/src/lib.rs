//! Many Raft groups over one log per node and one connection per pair of nodes.
//!
//! Everything runs on one thread, inside a tokio `LocalSet`. Only disk I/O leaves it.
//!
//! ```no_run
//! # use truekeeper_raft::*;
//! # async fn start(
//! #     config: Config,
//! #     credentials: truekeeper_tls::Credentials,
//! #     machine: std::rc::Rc<dyn Machine>,
//! # ) -> Result<(), Error> {
//! let network = TlsNetwork::bind(([127, 0, 0, 1], 2888).into(), &credentials).await?;
//! let formed = Formed::open(config, network, LocalDisk::open("data".as_ref())?).await?;
//! let replication = formed.start(4, machine).await?;
//! replication.propose(0, "applied on every node, if this one leads group 0".into());
//! # Ok(())
//! # }
//! ```

mod aside;
mod codec;
mod config;
mod error;
mod folder;
mod format;
mod formation;
mod group;
mod host;
mod identity;
mod leadership;
mod log;
mod machine;
pub mod memory;
mod peers;
mod proposer;
mod replication;
mod runtime;
mod scrub;
mod seams;
mod snapshot;
mod state_machine;
mod status;
mod survivor;
mod tasks;
mod types;
mod upkeep;
mod watch;

pub use aside::UNUSABLE_NOTE;
pub use config::{Config, MAX_PAYLOAD_BYTES, Retention, Timing};
pub use error::Error;
pub use formation::Formed;
pub use machine::{Machine, Restore};
pub use replication::Replication;
pub use seams::{ByteStream, Disk, File, LocalDisk, Network, Pending, Stream, TlsNetwork};
pub use status::{GroupStatus, ReplicaStatus};
pub use survivor::Survivor;

pub type GroupId = u16;
/// A node's position in the list of peers.
pub type NodeIndex = u16;
