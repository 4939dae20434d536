//! Runs whole nodes and their clients from one seed, under faults, and checks the promises.
//!
//! Nothing here reads a real clock or an unseeded random source, so a seed replays its run exactly.

mod audit;
mod check;
mod client;
mod clock;
mod cluster;
mod connection;
mod datagrams;
mod faults;
mod historian;
pub mod history;
mod host;
mod panics;
mod receipts;
mod run;
mod scenario;
mod sidecar;
mod tree;
mod violation;
mod watches;
mod workload;
mod world;

pub use check::check;
pub use run::{Report, replay_command, run};
pub use scenario::{Reference, Scenario};
pub use violation::{Promise, Violation};
