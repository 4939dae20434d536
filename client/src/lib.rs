//! A client for TrueKeeper's HTTP API, which every node's sidecar serves.
//!
//! ```no_run
//! # async fn example() -> Result<(), truekeeper_client::Error> {
//! let client = truekeeper_client::Client::new("http://127.0.0.1:8080")?;
//! let time = client.time().await?;
//! println!("it is between {} and {}", time.earliest, time.latest);
//! println!("/app is on shard {}", client.placement("/app").await?.shard);
//! # Ok(())
//! # }
//! ```

mod bodies;
mod client;

pub use bodies::{Problem, Reference, Source, SourceState, Time};
pub use client::{Client, Error};
pub use truekeeper_control::{NodeStatus, Placement, ReplicaStatus, ShardStatus, Status};
