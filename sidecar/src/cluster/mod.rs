//! The cluster's own clock: a common reference with no master and no outside server.
//!
//! Each sidecar runs one clock and bounds the others by NTP exchanges. `earliest` is a value that a
//! majority of the clocks have surely passed, and `latest` one that a majority have surely not.
//! Two majorities share a clock, so an `earliest` seen anywhere is never above a `latest` read
//! later anywhere. That holds across restarts because of three rules:
//!
//! - A sample is used for at most [`EXPIRY`], and a clock that stops is silent for longer. So
//!   nobody mixes samples from two of its lives.
//! - A clock serves only values that are an expiry below its mark on disk.
//! - A clock starts at or above every `earliest` that its last life vouched for (see [`start`]).
//!
//! It also holds while the set of clocks changes (see [`resize`]).
//!
//! [`driver`], [`addresses`] and [`mark_file`] do the I/O. The rest takes the time as an argument.

mod addresses;
mod clock;
mod dial;
mod driver;
mod mark_file;
mod packet;
mod peer;
mod resize;
#[cfg(test)]
mod simulation;
mod start;

use std::time::Duration;

pub use clock::Clock;
pub use dial::Mark;
pub use driver::Driver;
pub use mark_file::MarkFile;
pub use packet::Packet;
pub use resize::ResizeError;

const MAX_CLOCKS: usize = 5;
pub const POLL: Duration = Duration::from_millis(100);
/// How long a sample counts, from when its request left.
const EXPIRY: Duration = Duration::from_secs(2);
/// One expiry on the slowest observer's clock, as the fastest clock counts it.
pub const SILENCE: Duration = EXPIRY.saturating_add(Duration::from_millis(5));
/// How far the rates of two hosts' raw clocks may differ.
pub const CRYSTAL_PPM: u32 = 200;
/// How far steering may take a clock's rate from that of its raw clock.
const STEERING_PPM: u32 = 300;
const DRIFT_PPM: u32 = CRYSTAL_PPM + STEERING_PPM;

fn majority(clocks: usize) -> usize {
    clocks / 2 + 1
}
