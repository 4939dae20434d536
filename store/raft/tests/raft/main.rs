//! Whole nodes, on the in-memory disk and network under a paused clock unless a test says otherwise.

mod cluster;
mod damage;
mod faults;
mod formation;
mod leaders;
mod ledger;
mod real;
mod recovery;
mod replication;
mod snapshots;
