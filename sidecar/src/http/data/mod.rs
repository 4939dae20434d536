//! The calls about znodes, and about the sessions, locks, elections and groups built on them.

mod convert;
mod queue;
pub mod reads;
pub mod recipes;
pub mod sessions;
pub mod transactions;
pub mod watch;
pub mod writes;

/// The highest `--max-frame` that a node can have. Its own limit is checked later.
const MAX_DATA_BYTES: usize = 8 << 20;
/// For a request whose steps other clients keep undoing.
const MAX_ATTEMPTS: usize = 16;

fn contended(path: &str) -> super::Refusal {
    let detail = format!("{path}: other clients keep creating and deleting it; try again");
    super::Refusal::conflict("contended", detail)
}
