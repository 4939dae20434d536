//! A client for TrueKeeper's HTTP API, which every node's sidecar serves.
//!
//! ```no_run
//! # async fn example() -> Result<(), truekeeper_client::Error> {
//! use std::time::Duration;
//!
//! use truekeeper_client::{Client, Depth, When};
//!
//! let client = Client::new("http://127.0.0.1:8080")?;
//! client.put("/app", "hello").await?;
//!
//! // A subtree at one timestamp, and then every change to it.
//! let tree = client.read("/app", Depth::Subtree, None).await?;
//! let mut watch = client.watch("/app", true, Some(When::Zxid(tree.at))).await?;
//!
//! let session = client.open_session(Duration::from_secs(10)).await?;
//! let holder = client.in_session(&session);
//! let held = holder.lock("/app/lock", "me", Duration::from_secs(60)).await?;
//! tokio::select! {
//!     lost = holder.keep_alive() => return Err(lost),
//!     event = watch.next() => println!("token {}: {:?}", held.token, event?),
//! }
//! holder.unlock(&held).await?;
//! holder.close_session().await
//! # }
//! ```
//!
//! No write is ever retried. After [`Error::is_outcome_unknown`], read to learn what happened.

mod bodies;
mod calls;
mod client;
mod coordination;
mod recipes;
mod scalars;
mod transactions;
mod watch;
mod znodes;

pub use bodies::{Problem, Reference, Source, SourceState, Time};
pub use calls::{Depth, When, WriteOptions};
pub use client::{Client, Error};
pub use coordination::{Election, Ephemerals, Group, Lock, Member, SESSION_HEADER, Session};
pub use scalars::{Data, Id};
pub use transactions::{Committed, Lifetime, Op, OpResult, Transaction};
pub use truekeeper_control::{NodeStatus, Placement, ReplicaStatus, ShardStatus, Status};
pub use watch::Watch;
pub use znodes::{
    AccessList, Change, ChangeKind, Deleted, Event, Grant, History, Permission, Snapshot, Stat,
    Written, Znode,
};

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/recipes.md")]
struct Manual;
