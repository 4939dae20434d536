//! A disk and a network in memory, with seeded faults, for tests and simulation.
//!
//! Their delays use `tokio::time`, so they work under a paused clock. To crash a node, run it in a
//! `LocalSet` of its own, drop that, and call [`MemoryDisk::crash`].

mod disk;
mod network;
mod pipe;

pub use disk::MemoryDisk;
pub use network::{MemoryNetwork, MemoryPort};
